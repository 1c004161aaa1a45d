# @package _global_
# Parallelised Q-Network: Q(lambda) on rollouts, with layer norm in place of a replay and a target network. Discrete actions.
defaults:
  - override /optimizer: radam
algo:
  name: pqn
  _target_: null  # your own subclass
  gamma: 0.99  # the discount
  q_lambda: 0.65  # 0 trusts Q after one step, 1 only at the rollout's end
  rollout_steps: 128  # steps per env per rollout
  batch_size: 128  # steps per minibatch
  epochs: 4  # passes over each rollout
  epsilon: linear:1:0.05:0.2  # the chance of a random action
  eval_epsilon: 0.01  # epsilon in evaluation, where eval.greedy is false
  default_model: {hidden: [128, 128], activation: relu, init: orthogonal}  # used for model keys that say auto
model:
  layer_norm: all
optimizer:
  lr: linear:2.5e-4:0
  max_grad_norm: 10
