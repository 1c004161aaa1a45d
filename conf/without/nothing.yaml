# @package _global_
# The algorithm as it is, to compare the other options with.
{}
