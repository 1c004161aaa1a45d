# TD7 on MuJoCo tasks, with the settings of its paper.
steps: 1M
algo: {random_steps: 25k, learning_starts: 25k}
