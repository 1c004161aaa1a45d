"""Optimizers, and the schedules that drive them."""
