"""Replays: raw experience, each frame stored once, drawn uniformly or by priority."""
