"""The training loop, with its source of rollouts, evaluators and checkpoints. It imports no algorithm."""
