# Convolutions, then dense layers: on Atari, the Nature CNN.
defaults: [mlp, _self_]
name: cnn
convs: auto  # [[channels, kernel, stride], ...]; auto is the Nature CNN's, or fewer for a small image
