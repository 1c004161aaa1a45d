"""Moved to yaml_files.py."""

from rlrun.config.yaml_files import dump

__all__ = ["dump"]
