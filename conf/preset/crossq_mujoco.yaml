# CrossQ on MuJoCo tasks, with critics as wide as sb3-contrib's. The paper's are [2048, 2048].
steps: 1M
model: {critic: {hidden: [1024, 1024]}}
algo: {random_steps: 5k, learning_starts: 5k}
