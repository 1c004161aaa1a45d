# @package _global_
# Plain layers, and epsilon-greedy exploration.
algo: {noisy: false}
