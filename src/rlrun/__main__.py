"""`python -m rlrun`, which is the same as the `rlrun` command."""

import sys
from pathlib import Path

# `python -m` makes the working folder importable, which rlrun does only for a config that names a module.
if sys.path[0] == str(Path.cwd()) != str(Path(__file__).parents[1]):
    del sys.path[0]

from rlrun.cli import main

sys.exit(main())
