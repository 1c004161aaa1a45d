"""The settings of a run that has no preset, which are in `conf/preset/_<algo>.yaml`.

They are apart from the algorithms' own files because presets and whole recipes list only what differs from those.
"""

from collections.abc import Iterable

from rlrun.config.library import BUILT_IN, Library, Selection
from rlrun.config.presets import extended_algorithm, preset_values
from rlrun.config.trees import Tree, flatten, merge, nest


def general_values(library: Library, config_name: str, selection: Selection, algo: str, given: Iterable[Tree]) -> Tree:
    """The algorithm's general defaults, for the keys that neither `given` nor any file of the user's sets."""
    name = f"_{extended_algorithm(selection) or algo}"
    own_files = [layer.values for layer in selection.layers if not _is_built_in(library, layer.path)]
    taken = {key for values in (*own_files, *given) for key in flatten(values)}
    values: Tree = {}
    for key, value in flatten(preset_values(library, config_name, name, selection)[0]).items():
        if key not in taken:
            values = merge(values, nest(key, value))
    return values


def _is_built_in(library: Library, path: str) -> bool:
    return (file := library.file(path)) is not None and file.is_relative_to(BUILT_IN.resolve())
