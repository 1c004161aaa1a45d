# ACER on Atari games, after the defaults of OpenAI Baselines.
steps: 10M
env: {num_envs: 16}
algo: {shared: true}
optimizer: {lr: "linear:7e-4:0", tensorflow_style: true}
replay: {capacity: 800k}  # 50k steps of each env
