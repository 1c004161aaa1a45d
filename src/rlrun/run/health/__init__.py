"""Warnings that learning has gone wrong. `symptoms.py` holds the rules, and `monitor.py` applies them to a run."""
