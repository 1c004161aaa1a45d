# A PettingZoo parallel env, named by env.id, whose agents share one policy. Needs the pettingzoo extra.
defaults: [_common, _self_]
name: pettingzoo
id: null  # a module that has parallel_env, such as mpe2.simple_spread_v3, or module:function
agent_id: false  # add each agent's number to its observation, so that agents which see the same can act differently
