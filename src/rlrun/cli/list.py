"""Show what can be chosen, a line on each.

Usage: rlrun list [GROUP] [--config-dir DIR]

  GROUP        algo, env, model, replay, optimizer, experiment or preset; default: all of them
"""

from argparse import Namespace

from rlrun.errors import Refusal, suggest


def run(flags: Namespace, words: list[str]) -> int:
    """Print the options of one config group, or of all of them."""
    from rlrun.config.library import GROUPS, Library

    if len(words) > 1:
        raise Refusal(f"Expected at most one group, found {', '.join(words)}. Usage: rlrun list [GROUP]")
    library = Library(flags.config_dir)
    groups, chosen = (*GROUPS, "experiment", "preset"), words[0] if words else None
    if chosen and not library.is_group(chosen):
        raise Refusal(f"There is no group {chosen}. {suggest(chosen, groups)}")
    for group in [chosen] if chosen else groups:
        print(f"{group}:")
        for option in library.options(group):
            print(f"  {option:<26} {library.describe(group, option)}")
    return 0
