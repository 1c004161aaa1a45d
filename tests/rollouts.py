def next_observations(rollout, key):
    """What each step really led to, [T, B, ...]: where an episode ended, its last observation."""
    following = rollout.obs[key][1:].clone()
    following[rollout.endings.time, rollout.endings.env] = rollout.endings.obs[key]
    return following
