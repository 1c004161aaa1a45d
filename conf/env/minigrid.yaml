# A MiniGrid task, named by env.id. The agent sees a 7 x 7 view. Discrete actions; needs the envpool extra.
defaults: [_common, _self_]
name: minigrid
family: minigrid
id: MiniGrid-DoorKey-5x5-v0
backend: envpool
image_max: 10  # its cells hold small codes, in a space that goes up to 255
