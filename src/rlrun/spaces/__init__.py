"""Converts between an env's Gymnasium spaces and the arrays that networks take and give."""

from rlrun.spaces.actions import ActionSpec
from rlrun.spaces.leaves import ACTION_MASK, IMAGE, VECTOR, Leaf, Misfit, Observation
from rlrun.spaces.observations import ObservationSpec, Observer
from rlrun.spaces.serialise import are_legacy
from rlrun.spaces.stacking import FrameStack

__all__ = [
    "ACTION_MASK",
    "IMAGE",
    "VECTOR",
    "ActionSpec",
    "FrameStack",
    "Leaf",
    "Misfit",
    "Observation",
    "ObservationSpec",
    "Observer",
    "are_legacy",
]
