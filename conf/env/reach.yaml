# Push a mass to a goal in a cube, with a sparse reward. Continuous actions, for replay=hindsight.
defaults: [_common, _self_]
name: reach
id: rlrun.envs.goal_tasks:Reach-v0
