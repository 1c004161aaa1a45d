"""Show what can be chosen, a line on each.

Usage: rlrun list [GROUP] [--config-dir DIR]

  GROUP        algo, env, model, replay, optimizer, experiment or preset; default: all of them
"""

from pathlib import Path

from rlrun.cli.arguments import FlagParser
from rlrun.errors import Refusal, suggest


def main(args: list[str]) -> int:
    from rlrun.config.library import GROUPS, Library

    parser = FlagParser()
    parser.add_argument("group", nargs="?")
    parser.add_argument("-cd", "--config-dir", action="append", type=Path, default=[])
    options = parser.parse_intermixed_args(args)
    groups = (*GROUPS, "experiment", "preset")
    library = Library(options.config_dir)
    if options.group and not library.is_group(options.group):
        raise Refusal(f"There is no group {options.group}. {suggest(options.group, groups)}")
    for group in [options.group] if options.group else groups:
        print(f"{group}:")
        for option in library.options(group):
            print(f"  {option:<26} {library.describe(group, option)}")
    return 0
