# Land between two flags. Discrete actions; needs the box2d extra.
defaults: [_common, _self_]
name: lunar_lander
family: box2d
id: LunarLander-v3
