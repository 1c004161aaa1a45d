"""The callbacks that rlrun adds to every run."""
