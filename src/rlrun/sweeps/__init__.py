"""Sweeps: a Hydra multirun (`rlrun -m`) or an Optuna search (`rlrun tune`).

grid.py and multirun.py make the jobs of a multirun; space.py, search.py and trials.py make those of a search. Both
check them in preflight.py and hand them to runner.py, which starts them through one of the launchers (launchers.py).
"""
