"""The one training loop, and its collector, evaluator and checkpoints. It knows no algorithm by name."""
