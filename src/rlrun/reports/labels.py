"""The user's own names for the groups of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rlrun.errors import Refusal, suggest
from rlrun.reports.grouping import Grouping
from rlrun.reports.text import counted, printable


def labelled(grouping: Grouping, labels: Sequence[str] | Mapping[str, str]) -> Grouping:
    """Rename the groups: all of them in the order in which their runs were named, or some by their present labels."""
    present = [group.label for group in grouping.groups]
    if isinstance(labels, Mapping):
        for label in labels.keys() - set(present):
            raise Refusal(f"labels names {label}, which is not a group. {suggest(str(label), present)}")
        labels = [labels.get(label, label) for label in present]
    names = [str(label) for label in labels]
    if len(names) != len(present):
        raise Refusal(
            f"labels has {counted(len(names), 'name')} for {counted(len(present), 'group')}. "
            f"Give one for each, in this order: {printable('; '.join(present))}."
        )
    if len(set(names)) < len(names) or not all(map(str.strip, names)):
        raise Refusal(f"labels={names} must all differ, and none may be empty. To pool groups, use by=.")
    groups = [
        replace(group, label=name, renamed_from=group.label if name != group.label else None)
        for group, name in zip(grouping.groups, names, strict=True)
    ]
    return replace(grouping, groups=groups)
