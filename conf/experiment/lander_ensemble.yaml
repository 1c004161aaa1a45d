# @package _global_
# A DQN ensemble on LunarLander, evaluated both greedily and with its exploring selector.
defaults:
  - override /algo: dqn_ensemble
  - override /env: lunar_lander
preset: none
steps: 300k
env: {num_envs: 4}
model: {hidden: [128, 128], layer_norm: true}
replay: {capacity: 100k}
algo:
  gamma: 0.995
  n_step: 8  # With 3, and without layer norm, it hovers for most of the run.
  double: true
  loss: squared
  target_every: 250
  random_steps: 1000
  selector: adaptive_softmax
  eval_selector: adaptive_softmax
  # The members' disagreement multiplies these, and is far larger than the gaps between actions.
  temperature: linear:0.2:0.005:0.2
  eval_temperature: 0.005
optimizer: {lr: "linear:1e-3:1e-4"}
eval: {episodes: 10, greedy: true, both: true}
