"""Moved to trees.py."""

from rlrun.config.trees import json_safe

__all__ = ["json_safe"]
