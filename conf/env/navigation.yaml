# Steer a robot down an aisle, from a costmap and a goal vector. Continuous actions.
defaults: [_common, _self_]
name: navigation
id: rlrun.envs.navigation:Navigation-v0
info_keys: [crashed]
