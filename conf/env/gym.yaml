# Any Gymnasium env, named by env.id or made by env._target_.
defaults: [_common, _self_]
name: gym
