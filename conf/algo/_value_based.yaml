# @package _global_
# The keys of the algorithms that learn one number for each action's value.
defaults: [_q, _self_]
algo:
  loss: huber  # the loss on the TD error: huber or squared
  td_rate: 1.0  # alpha in: target = (1 - alpha) Q + alpha x TD target
