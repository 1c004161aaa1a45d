# Flip 15 bits to match a goal; env.kwargs.bits sets how many. Discrete actions, for replay=hindsight.
defaults: [_common, _self_]
name: bit_flip
id: rlrun.envs.goal_tasks:BitFlip-v0
