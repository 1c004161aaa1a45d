# Run forward on two legs. Continuous actions; needs the mujoco extra.
defaults: [_common, _self_]
name: halfcheetah
family: mujoco
id: HalfCheetah-v5
