# Self-imitation on Atari games: the settings of A2C there, with the cap of the authors' code.
steps: 10M
env: {num_envs: 16}
algo: {entropy_coef: 0.01, value_coef: 0.25, shared: true, imitation_clip: 1}
optimizer: {tensorflow_style: true}
