# Keeps the newest steps, and draws each equally often.
name: uniform
capacity: 1M  # transitions, over all envs
prefill: null  # a run whose saved replay this one starts with
