# @package _global_
# One value for each action, fitted by the Huber loss.
algo: {distributional: false}
