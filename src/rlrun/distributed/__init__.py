"""One run on several processes, each with its share of the envs, of every batch and of the replay.

All of them run the same `Trainer`. The parts here give it the same step, episodes, scores and reasons to stop in each,
and the optimizer averages their gradients. So they do the same things in the same order, with the same weights.
"""
