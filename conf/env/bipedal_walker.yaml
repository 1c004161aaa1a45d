# Walk over rough ground. Continuous actions; needs the box2d extra.
defaults: [_common, _self_]
name: bipedal_walker
family: box2d
id: BipedalWalker-v3
