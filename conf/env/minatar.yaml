# A MinAtar game, named by env.id. The agent sees a 10 x 10 grid. Discrete actions; needs the minatar extra.
defaults: [_common, _self_]
name: minatar
family: minatar
id: MinAtar/Breakout-v1  # Asterix, Breakout, Freeway, Seaquest or SpaceInvaders; v0 has all six actions
channels: last  # which the shape does not tell in Seaquest, with its ten
