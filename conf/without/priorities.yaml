# @package _global_
# The prioritized replay samples every step equally often.
replay: {alpha: 0.0}
