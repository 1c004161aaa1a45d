# @package _global_
# Rainbow: DQN with return distributions, noisy layers, dueling, double, n-step and priorities. Discrete actions.
defaults:
  - _q
  - _backup
  - _self_
  - override /replay: prioritized
algo:
  name: rainbow
  double: true
  dueling: true
  n_step: 3
  distributional: true  # learn probabilities on atoms; false learns one value, and leaves the next three keys unused
  atoms: 101  # evenly spaced returns
  v_min: -100.0  # the lowest atom; a lower discounted return counts as this
  v_max: 100.0  # the highest
  noisy: true  # explore by learned noise on the weights of the layers after the torso; false leaves noisy_std unused
  noisy_std: 0.5  # the starting noise of a weight, times the square root of its layer's inputs
  epsilon: null  # the chance of a random action; null is 0 with noisy layers, and linear:1:0.01:0.1 without
  head_hidden: [128]  # dense layers after the torso; with dueling, each stream has its own
  default_model: {hidden: [128]}
