"""Writes the generated part of docs/api.md, from the source and the docstrings of what `rlrun.__all__` exports.

python scripts/api_reference.py
"""

import ast
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path

from pages import DOCS, with_generated

import rlrun
from rlrun.settings import base as settings_base

PAGE = DOCS / "api.md"
# Users are handed these, so their constructors are not part of the API.
_BUILT_BY_RLRUN = {"SavedPolicy", "Trainer"}
_LINE_LENGTH = 88


def sections() -> Iterator[str]:
    """A section for each comment in `__all__`, whose first sentence is the heading, and an entry for each name."""
    listing = re.search(r"^__all__ = \[.*?\n(.*?)^\]", inspect.getsource(rlrun), re.DOTALL | re.MULTILINE)[1]
    for comment, lines in re.findall(r"((?:^ +#.*\n)+)((?:^ +[^# ].*\n?)+)", listing, re.MULTILINE):
        heading, _, introduction = " ".join(comment.replace("#", "").split()).partition(". ")
        yield f"## {heading.removesuffix('.')}"
        if introduction:
            yield _as_markdown(introduction)
        for name in re.findall(r'"(\w+)"', lines):
            yield f"### `{name}`"
            yield from _entry(name)


def _entry(name: str) -> Iterator[str]:
    exported = getattr(rlrun, name)
    if typing.get_origin(exported) is typing.Annotated:
        yield _field_type(name)
        return
    if not (inspect.isclass(exported) or inspect.isfunction(exported)):
        raise SystemExit(f"rlrun.{name} is neither a class nor a function, and this script can describe only those.")
    if (first_name := _public_name(exported)) != name:
        yield f"Another name for {_link(first_name)}."
    elif inspect.isclass(exported):
        yield from _class_entry(name, exported)
    else:
        node, _ = _parse(exported)
        yield _code(_signature(node, f"rlrun.{name}"))
        yield from _docstring(node)


def _field_type(name: str) -> str:
    """The comment above its definition, since a type has no docstring."""
    return _as_markdown(re.search(rf"^# (.*)\n{name} = ", inspect.getsource(settings_base), re.MULTILINE)[1])


def _class_entry(name: str, cls: type) -> Iterator[str]:
    parent = next((base for base in cls.__mro__[1:] if _public_name(base)), None)
    # What a class inherits from a private class has no other place on the page.
    owners = [base for base in cls.__mro__ if base.__module__.startswith("rlrun.")]
    parsed = [_parse(base) for base in owners if parent is None or not issubclass(parent, base)]
    yield from _docstring(parsed[0][0])
    if parent:
        yield f"It inherits from {_link(_public_name(parent))}."

    fields: dict[str, str] = {}
    methods: dict[str, ast.FunctionDef] = {}
    for node, lines in parsed:
        for member in node.body:
            if isinstance(member, ast.AnnAssign):
                fields.setdefault(ast.unparse(member.target), _field(member, lines))
            elif isinstance(member, ast.FunctionDef) and (member.name == "__init__" or ast.get_docstring(member)):
                methods.setdefault(member.name, member)
    declarations = [line for field, line in fields.items() if not field.startswith("_")]
    if "__init__" in methods and name not in _BUILT_BY_RLRUN and _parameters(cls) != _parameters(parent):
        declarations.insert(0, _signature(methods["__init__"], f"rlrun.{name}") + "\n" * bool(declarations))
    if declarations:
        yield _code("\n".join(declarations))
    for method, node in methods.items():
        if not method.startswith("_"):
            yield _code(_signature(node, f"{name}.{method}"))
            yield from _docstring(node)


def _parameters(cls: type | None) -> list[str]:
    return list(inspect.signature(cls.__init__).parameters) if cls else []


def _public_name(thing: object) -> str:
    """The name under which it is exported, or nothing. Of several, its own name is preferred."""
    names = [name for name in rlrun.__all__ if getattr(rlrun, name) is thing]
    return thing.__name__ if thing.__name__ in names else next(iter(names), "")


def _parse(thing: object) -> tuple[ast.ClassDef | ast.FunctionDef, list[str]]:
    """The source is read, because annotations at run time have lost their aliases, and comments are gone."""
    source = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(source).body[0], source.splitlines()


def _field(node: ast.AnnAssign, lines: list[str]) -> str:
    _, separator, comment = lines[node.end_lineno - 1].partition("  # ")
    return ast.unparse(node) + (separator + comment if not comment.startswith(("type:", "noqa")) else "")


def _signature(node: ast.FunctionDef, name: str) -> str:
    decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
    returns = ast.unparse(node.returns).strip("'") if node.returns else "None"
    if any(decorator.endswith("property") for decorator in decorators):
        return f"{name}: {returns}"
    arguments = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args)).replace("=", " = ")
    ending = "" if node.name == "__init__" else f" -> {returns}"
    ending += "  # abstract" * ("abstractmethod" in decorators)
    if len(line := f"{name}({arguments}){ending}") <= _LINE_LENGTH:
        return line
    each = re.sub(r", (?=\*|\w+: )", ",\n    ", arguments)
    return f"{name}(\n    {each},\n){ending}"


def _docstring(node: ast.ClassDef | ast.FunctionDef) -> Iterator[str]:
    if text := ast.get_docstring(node):
        for paragraph in re.findall(r"^```.*?^```|^ *\S.*?(?=\n\n|\Z)", text, re.DOTALL | re.MULTILINE):
            yield _labelled(paragraph) if re.match(r"\w+:\n    ", paragraph) else _as_markdown(paragraph)


def _labelled(paragraph: str) -> str:
    """A section such as "Args:" or "Returns:". If it is made of "name: meaning" entries, it becomes a list."""
    label, _, body = paragraph.partition("\n")
    body = textwrap.dedent(body)
    if not re.match(r"\w+: ", body):
        return f"**{label}** {_as_markdown(body)}"
    entries = re.sub(r"^(\w+): ", r"- `\1`: ", _as_markdown(body), flags=re.MULTILINE)
    return f"**{label}**\n\n{entries}"


def _as_markdown(paragraph: str) -> str:
    """Escapes what Markdown would misread. Code, which is indented or between backticks, stays as it is."""
    if paragraph.startswith(("    ", "```")):
        return paragraph
    return re.sub(r"(`[^`]*`)|([*<]|(?<!\w)_|(?<=\])[(\[])", lambda found: found[1] or _escape(found[2]), paragraph)


def _escape(character: str) -> str:
    return "&lt;" if character == "<" else f"\\{character}"


def _link(name: str) -> str:
    return f"[`{name}`](#{name.lower()})"


def _code(text: str) -> str:
    return f"```python\n{text}\n```"


def generated_pages() -> dict[Path, str]:
    """The page, with the text that it should have."""
    return {PAGE: with_generated(PAGE, sections())}


if __name__ == "__main__":
    for page, text in generated_pages().items():
        page.write_text(text)
