"""Recorded data: finds and reads what `data` names, fills a replay from it, and writes Minari data sets."""
