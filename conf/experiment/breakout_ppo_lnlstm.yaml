# @package _global_
# Recurrent PPO (lnlstm) on Breakout, in 4 minibatches of whole sequences.
defaults:
  - qbert_ppo
  - override /env: breakout
  - override /model: lnlstm
optimizer: {lr: "linear:2.5e-4:0"}
