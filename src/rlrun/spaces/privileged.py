"""The entries of an observation that only a critic reads: the keys in `env.critic_only`, and a global state."""

from collections.abc import Sequence
from dataclasses import replace

from rlrun.errors import Refusal, suggest
from rlrun.spaces.leaves import ACTION_MASK, VECTOR, Leaf

CRITIC, STATE = "critic_", "state_"  # what the names of those entries start with
CRITIC_VECTOR = CRITIC + VECTOR


def is_privileged(entry: str) -> bool:
    """Whether this entry of an encoded observation is kept from the actor."""
    return entry.startswith((CRITIC, STATE))


def set_aside(leaves: list[Leaf], critic_only: Sequence[str]) -> list[Leaf]:
    """The same leaves, with those under the dotted keys of `critic_only` moved to entries of their own."""
    keys = {key for leaf in leaves for key in _keys_above(leaf)}
    for key in critic_only:
        if key not in keys:
            way_out = suggest(key, keys) if keys else "It has no keys: have the env return a Dict."
            raise Refusal(f"env.critic_only names {key}, which the observation does not have, or hides. {way_out}")
    moved = []
    for leaf in leaves:
        is_named = not _keys_above(leaf).isdisjoint(critic_only)
        if is_named and leaf.kind == "mask":
            raise Refusal(f"env.critic_only={list(critic_only)} takes in the {ACTION_MASK}, which the actor needs.")
        moved.append(replace(leaf, entry=CRITIC + leaf.entry) if is_named else leaf)
    if critic_only and all(leaf.kind == "mask" or is_privileged(leaf.entry) for leaf in moved):
        raise Refusal(f"env.critic_only={list(critic_only)} leaves the actor nothing to see. Name fewer keys.")
    return moved


def _keys_above(leaf: Leaf) -> set[str]:
    return {".".join(map(str, leaf.path[:depth])) for depth in range(1, len(leaf.path) + 1)}
