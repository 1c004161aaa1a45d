from sweeps.conftest import rlrun_here  # noqa: F401
