# @package _global_
# The keys of A2C, and of the algorithms that take its steps.
defaults: [_actor_critic, _self_]
algo:
  rollout_steps: 5  # steps per env per update
  value_coef: 0.5  # weight of the critic's mean squared error
  shared: false  # whether actor and critic share a torso
  critic_epochs: 1  # a separate critic's passes over each rollout
  sequence_steps: 32  # recurrent models: the most steps that a gradient flows back through
