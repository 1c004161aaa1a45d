# Any Atari game, named by env.game, with DeepMind's preprocessing.
defaults: [_common, _self_]
name: atari
family: atari
game: null  # the ROM's name, such as space_invaders
frame_stack: 4
clip_reward: true
life_loss: true
sticky_actions: 0.0  # chance that a frame repeats the previous action; ALE/...-v5 ids use 0.25
frame_skip: 4  # emulator frames per agent step
noop_max: 30  # an episode starts with a random number of idle frames below this
fire_reset: true  # press FIRE when a game or a life starts, in games that wait for it
