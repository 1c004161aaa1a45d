"""Replays: raw experience, with each frame stored once, sampled uniformly or by priority."""
