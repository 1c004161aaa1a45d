# @package _global_
# The target network chooses the next action too.
algo: {double: false}
