"""Reads the Python expressions in a Zoo entry, such as `dict(net_arch=[64, 64])`, without running any of them."""

import ast
from dataclasses import dataclass
from typing import Any

from rlrun.errors import Refusal

_LONGEST_EXPRESSION = 5000


@dataclass(frozen=True)
class Code:
    """A part of an expression that only running it would give a value, such as `nn.ReLU`."""

    source: str

    def __repr__(self) -> str:
        return self.source


def literal(text: str) -> Any:
    """The expression's value, with `Code` in place of each part that is not a literal or a call of `dict`."""
    if len(text) > _LONGEST_EXPRESSION:
        raise Refusal(f"{text[:40]}... is longer than the {_LONGEST_EXPRESSION:,} characters that a setting may have.")
    try:
        return _value(ast.parse(text.replace("\N{NO-BREAK SPACE}", " ").strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Refusal(f"{text!r} is not a Python expression: {getattr(error, 'msg', error)}.") from None


def holds_code(value: Any) -> bool:
    """Whether any part of a value is `Code`."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return isinstance(value, Code) or any(map(holds_code, parts))


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None):
            return node.value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values) if all(isinstance(key, ast.Constant) for key in keys):
            return {str(_value(key)): _value(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords) if all(each.arg for each in keywords):
            return {each.arg: _value(each.value) for each in keywords}
    return Code(ast.unparse(node))
