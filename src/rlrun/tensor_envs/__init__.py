"""Envs that are written in PyTorch operations, so that they can be compiled with the policy: `env.backend=tensor`."""
