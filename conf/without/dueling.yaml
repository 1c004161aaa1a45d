# @package _global_
# One stream of layers gives the action values.
algo: {dueling: false}
