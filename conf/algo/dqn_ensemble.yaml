# @package _global_
# Several DQNs on one replay, which can explore where they disagree. Discrete actions.
defaults: [dqn, _self_]
algo:
  name: dqn_ensemble
  members: 5  # the number of Q networks
  mask_probability: 1.0  # the chance that a member learns from a given transition
  own_minibatches: false  # each member learns from a minibatch of its own, not all from the same one
  # Three more selectors: member follows one member for each episode, adaptive_softmax multiplies the temperature by
  # the members' disagreement, and tuned_softmax moves it to a target entropy. All but member act on the members' mean.
  selector: epsilon_greedy
  target_entropy_share: 0.5  # tuned_softmax: the target, as a share of a uniform choice's entropy; may be a schedule
  temperature_rate: 0.01  # tuned_softmax: how far the log temperature moves in an update, for each nat of error
