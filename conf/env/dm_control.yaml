# A task of the DeepMind Control Suite, named by env.id. Continuous actions; needs the envpool extra.
defaults: [_common, _self_]
name: dm_control
family: dm_control
id: CheetahRun-v1  # the domain and the task, such as WalkerWalk-v1 or CartpoleSwingup-v1
backend: envpool
action_repeat: 2  # so an episode is 500 agent steps
