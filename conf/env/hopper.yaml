# Hop forward on one leg. Continuous actions; needs the mujoco extra.
defaults: [_common, _self_]
name: hopper
family: mujoco
id: Hopper-v5
