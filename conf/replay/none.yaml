# No replay: learn from each rollout, then drop it.
name: none
