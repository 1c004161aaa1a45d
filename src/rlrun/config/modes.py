"""Moved to compose.py."""

from rlrun.config.compose import compose_single_run

__all__ = ["compose_single_run"]
