# Rectified Adam, which warms up by itself.
defaults: [adam, _self_]
name: radam
