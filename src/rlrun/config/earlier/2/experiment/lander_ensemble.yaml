# @package _global_
# A DQN ensemble on LunarLander, evaluated both greedily and with its exploring selector.
defaults:
  - override /algo: dqn_ensemble
  - override /env: lunar_lander
preset: none
steps: 300k
model: {hidden: [128, 128]}
algo: {double: true, selector: adaptive_softmax, eval_selector: adaptive_softmax, random_steps: 1000}
optimizer: {lr: "linear:1e-3:1e-4"}
eval: {episodes: 10, greedy: true, both: true}
