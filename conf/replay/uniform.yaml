# Keeps the newest steps, and samples each equally often.
name: uniform
_target_: null  # your own subclass, such as my_replay.RecentReplay
capacity: 1M  # transitions, over all envs
prefill: null  # a run whose saved replay this one starts with
