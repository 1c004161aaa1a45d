# @package _global_
# Several DQNs on one replay, which can explore where they disagree. Discrete actions.
defaults: [dqn, _self_]
algo:
  name: dqn_ensemble
  members: 5  # the number of Q networks
  mask_probability: 1.0  # the chance that a member learns from a given transition
  # Two more selectors: member follows one member for each episode, and adaptive_softmax multiplies the
  # temperature by the members' disagreement. The others act on the members' mean.
  selector: epsilon_greedy
