# @package _global_
# The keys with which the DQN family backs a value up from the next state.
algo:
  double: false  # the online network chooses the next action, and the target network values it
  munchausen: false  # back up a softmax policy's value, and add the log of its chance of the action to the reward
  munchausen_alpha: 0.9  # the weight of that bonus
  munchausen_temperature: 0.03  # of the softmax, in units of reward
  munchausen_clip: 1.0  # the most that temperature x log chance can take from a reward, before the weight
