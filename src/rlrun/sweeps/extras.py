"""The packages that only some sweeps need."""

from importlib.util import find_spec

from rlrun.errors import Refusal


def missing_extra(need: str, extra: str) -> Refusal:
    return Refusal(f'{need}, from the {extra} extra. In the rlrun checkout, run: pip install ".[{extra}]"')


def require_optuna() -> None:
    if find_spec("optuna") is None:
        raise missing_extra("A search needs Optuna", "tune")


def require_submitit() -> None:
    if find_spec("submitit") is None:
        raise missing_extra("This sweep's launcher needs submitit", "cluster")
