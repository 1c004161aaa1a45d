# Any Gymnasium env, named by env.id.
defaults: [_common, _self_]
name: gym
