# @package _global_
# The TD target bootstraps after one step.
algo: {n_step: 1}
