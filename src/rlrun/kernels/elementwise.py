"""Elementwise ATen operators as C expressions.

Fields are the argument names of the operator's schema. Capitalised functions are in `csrc/scalar.h`.
Comparisons are written so that a NaN takes the same branch as it does in PyTorch.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch

from rlrun.kernels.graph import C_TYPES, NotCompilableError

Arguments = Mapping[str, Any]


def convert(expression: str, source: torch.dtype | None, target: torch.dtype) -> str:
    """A C expression cast from dtype `source` to `target`. With no `source`, it is always cast."""
    if source == target:
        return expression
    if target == torch.bool:
        return f"(({expression}) != 0)"
    return f"(({C_TYPES[target]})({expression}))"


def literal(value: float, dtype: torch.dtype) -> str:
    """A Python number as a C constant of this dtype."""
    if isinstance(value, int):
        text = "INT64_MIN" if value == -(2**63) else str(int(value))
    elif math.isfinite(value):
        text = repr(float(value))
    else:
        text = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return convert(text, None, dtype)


def _clamp(arguments: Arguments) -> str:
    raised = "{self}" if arguments["min"] is None else "MAX({self}, {min})"
    return raised if arguments["max"] is None else f"MIN({raised}, {{max}})"


def _divide(arguments: Arguments) -> str:
    rounding = arguments.get("rounding_mode")
    if rounding is None:
        return "{self} / {other}"
    return "FLOOR_DIVIDE({self}, {other})" if rounding == "floor" else "TRUNC_DIVIDE({self}, {other})"


def _power(arguments: Arguments) -> str:
    exponent = arguments["exponent"]
    if not isinstance(exponent, torch.Tensor) and exponent in _CHEAP_POWERS:
        return _CHEAP_POWERS[exponent]
    if not torch.result_type(arguments["self"], exponent).is_floating_point:
        raise NotCompilableError("it raises integers to a power")
    return "POW({self}, {exponent})"


def _elu_backward(arguments: Arguments) -> str:
    if arguments["is_result"]:
        slope = "{self_or_result} + {alpha} * {scale}"
    else:
        slope = "{alpha} * {scale} * EXP({self_or_result} * {input_scale})"
    return "{grad_output} * ({self_or_result} <= 0 ? {input_scale} * (" + slope + ") : {scale})"


def _polygamma(arguments: Arguments) -> str:
    if arguments["n"] > 1:
        raise NotCompilableError("it takes a high derivative of lgamma")
    return "trigamma({self})" if arguments["n"] else "digamma({self})"


_IN_LIBM = ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]
_IN_LIBM += ["exp2", "log2", "log10", "lgamma"]

_CHEAP_POWERS = {
    0: "1",
    1: "{self}",
    2: "{self} * {self}",
    3: "{self} * {self} * {self}",
    0.5: "SQRT({self})",
    -0.5: "1 / SQRT({self})",
    -1: "1 / {self}",
    -2: "1 / ({self} * {self})",
}

# Operands are converted to the type of the result, except those named in MASKS.
ARITHMETIC: dict[str, str | Callable[[Arguments], str]] = {
    "clone": "{self}",
    "_to_copy": "{self}",
    "lift_fresh": "{self}",
    "lift_fresh_copy": "{self}",
    "copy": "{src}",
    "fill": "{value}",
    "scalar_tensor": "{s}",
    **dict.fromkeys(["zero", "zeros", "zeros_like", "new_zeros"], "0"),
    **dict.fromkeys(["ones", "ones_like", "new_ones"], "1"),
    **dict.fromkeys(["full", "full_like", "new_full"], "{fill_value}"),
    "add": "{self} + {alpha} * {other}",
    "sub": "{self} - {alpha} * {other}",
    "rsub": "{other} - {alpha} * {self}",
    "mul": "{self} * {other}",
    "div": _divide,
    "floor_divide": "FLOOR_DIVIDE({self}, {other})",
    "remainder": "REMAINDER({self}, {other})",
    "addcmul": "{self} + {value} * {tensor1} * {tensor2}",
    "addcdiv": "{self} + {value} * {tensor1} / {tensor2}",
    # Measured from the nearer end, so that weights of 0 and 1 are exact.
    "lerp": "({weight} < 0.5f ? {self} : {end}) + ({weight} - ({weight} >= 0.5f)) * ({end} - {self})",
    "neg": "-{self}",
    "abs": "ABS({self})",
    "sign": "({self} > 0) - ({self} < 0)",
    "sgn": "({self} > 0) - ({self} < 0)",
    "reciprocal": "1 / {self}",
    "pow": _power,
    "sqrt": "SQRT({self})",
    "rsqrt": "1 / SQRT({self})",
    "exp": "EXP({self})",
    "expm1": "EXPM1({self})",
    "log": "LOG({self})",
    "log1p": "LOG1P({self})",
    "erf": "ERF({self})",
    **{name: name + "({self})" for name in _IN_LIBM},
    "atan2": "atan2({self}, {other})",
    "xlogy": "({self} == 0) & ({other} == {other}) ? 0 : {self} * LOG({other})",
    "digamma": "digamma({self})",
    "polygamma": _polygamma,
    "floor": "ROUNDED(floor, {self})",
    "ceil": "ROUNDED(ceil, {self})",
    "trunc": "ROUNDED(trunc, {self})",
    "round": "ROUNDED(rint, {self})",
    "maximum": "MAX({self}, {other})",
    "minimum": "MIN({self}, {other})",
    "clamp": _clamp,
    "clamp_min": "MAX({self}, {min})",
    "clamp_max": "MIN({self}, {max})",
    "where": "{condition} ? {self} : {other}",
    "masked_fill": "{mask} ? {value} : {self}",
    "logical_not": "!{self}",
    "logical_and": "{self} & {other}",
    "logical_or": "{self} | {other}",
    "logical_xor": "{self} ^ {other}",
    "bitwise_not": lambda arguments: "!{self}" if arguments["self"].dtype == torch.bool else "~{self}",
    "bitwise_and": "{self} & {other}",
    "bitwise_or": "{self} | {other}",
    "bitwise_xor": "{self} ^ {other}",
    "relu": "{self} < 0 ? 0 : {self}",
    "threshold_backward": "{self} <= {threshold} ? 0 : {grad_output}",
    "leaky_relu": "{self} > 0 ? {self} : {self} * {negative_slope}",
    "leaky_relu_backward": "{self} > 0 ? {grad_output} : {grad_output} * {negative_slope}",
    "hardtanh": "MIN(MAX({self}, {min_val}), {max_val})",
    "hardtanh_backward": "({self} <= {min_val}) | ({self} >= {max_val}) ? 0 : {grad_output}",
    "elu": "{scale} * ({self} > 0 ? {self} : {alpha} * EXPM1({self} * {input_scale}))",
    "elu_backward": _elu_backward,
    "tanh": "TANH({self})",
    "tanh_backward": "{grad_output} * (1 - {output} * {output})",
    "sigmoid": "1 / (1 + EXP(-{self}))",
    "sigmoid_backward": "{grad_output} * (1 - {output}) * {output}",
    "silu": "{self} / (1 + EXP(-{self}))",
    "softplus": "{self} * {beta} > {threshold} ? {self} : LOG1P(EXP({self} * {beta})) / {beta}",
    "softplus_backward": "{grad_output} / ({self} * {beta} > {threshold} ? 1 : 1 + EXP(-{self} * {beta}))",
}
MASKS = {"condition", "mask"}

# Operands are converted to their common type, and the result is a bool.
PREDICATES = {
    "eq": "{self} == {other}",
    "ne": "{self} != {other}",
    "lt": "{self} < {other}",
    "le": "{self} <= {other}",
    "gt": "{self} > {other}",
    "ge": "{self} >= {other}",
    "isnan": "{self} != {self}",
    "isinf": "ABS({self}) == INFINITY",
    "isposinf": "{self} == INFINITY",
    "isneginf": "{self} == -INFINITY",
}
