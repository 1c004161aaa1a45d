"""Recognises where PyTorch reads a tensor's value only to refuse bad input, as `torch.distributions` does.

Such a read is no branch that a step could take, so it is compiled as a check that raises a ValueError.
"""

import sys
from types import FrameType

# By module and function: the value that a bool has there for good input.
_VALID = {
    ("torch.distributions.distribution", "__init__"): True,
    ("torch.distributions.distribution", "_validate_sample"): True,
    ("torch.distributions.continuous_bernoulli", "__init__"): True,
    ("torch.distributions.geometric", "__init__"): True,
    ("torch.nn.functional", "gaussian_nll_loss"): False,
}
_ON_BEHALF_OF_A_CALLER = {
    ("torch.distributions.constraints", "check"),
    ("torch.distributions.distribution", "_all_true_or_runtime_assert"),
}
_SHORTCUT = ("torch.nn.modules.transformer", "_detect_is_causal_mask")
_DISPATCHING = ("rlrun.kernels.", "torch._", "torch.utils._", "torch.overrides")


def validation_under_way() -> tuple[bool, str] | None:
    """If PyTorch is validating with the bool now being read: its value for good input, and the error for bad."""
    frame = _reader()
    while frame.f_back and _place(frame) in _ON_BEHALF_OF_A_CALLER:
        frame = frame.f_back
    valid = _VALID.get(_place(frame))
    return None if valid is None else (valid, _complaint(frame))


def is_seeking_a_shortcut() -> bool:
    """Whether PyTorch reads a bool only to see if a quicker way applies, so that False is always a right answer."""
    return _place(_reader()) == _SHORTCUT


def _reader() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and _place(frame)[0].startswith(_DISPATCHING):
        frame = frame.f_back
    return frame


def _place(frame: FrameType) -> tuple[str, str]:
    return frame.f_globals.get("__name__", ""), frame.f_code.co_name


def _complaint(frame: FrameType) -> str:
    variables, function = frame.f_locals, frame.f_code.co_name
    owner = type(variables["self"]).__name__ if "self" in variables else function
    if "param" in variables and "constraint" in variables:
        expectation = (
            f"parameter {variables['param']} of {owner} to satisfy the constraint {_name(variables['constraint'])}"
        )
    elif function == "_validate_sample":
        expectation = f"the value to be within the support of {owner}"
    else:
        expectation = f"valid arguments for {owner}"
    return f"Expected {expectation}, but found invalid values. With fast=false the error shows them."


def _name(constraint: object) -> str:
    """Its repr, unless that would read a tensor."""
    plain = all(isinstance(bound, (int, float)) for bound in vars(constraint).values())
    return repr(constraint) if plain else type(constraint).__name__.lstrip("_")
