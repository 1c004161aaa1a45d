# Swing a two-link arm above a line. Discrete actions.
defaults: [_common, _self_]
name: acrobot
family: classic
id: Acrobot-v1
