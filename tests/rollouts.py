def next_observations(rollout, key):
    """What each step really led to, [T, B, ...]: where an episode ended, its last observation."""
    following = rollout.obs[key][1:].clone()
    following[rollout.final_obs.time, rollout.final_obs.env] = rollout.final_obs.obs[key]
    return following
