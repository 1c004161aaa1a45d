"""MkDocs hooks that give the site a page for each file or folder outside docs/ that the manual links to.

A link such as ../examples/my_ppo.py works in a clone, but the site holds only what is under docs/. A link to a file
that does not exist is left alone, so that the strict build reports it.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[1]
_OUTWARD_LINK = re.compile(r"\]\(\.\./([^)#]+)\)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add a page for each linked file, and a list of the files in each linked folder."""
    linked = {
        ROOT / path for page in files.documentation_pages() for path in _OUTWARD_LINK.findall(page.content_string)
    }
    paths = {path for path in linked if path.exists()}
    for path in sorted(paths.union(*map(_sources_in, paths))):
        content, unlisted = _page_text(path), InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, _page_name(path), content=content, inclusion=unlisted))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point the outward links at those pages."""
    if page.file.generated_by:
        return markdown
    return _OUTWARD_LINK.sub(
        lambda link: f"]({_page_name(path)})" if (path := ROOT / link[1]).exists() else link[0], markdown
    )


def _sources_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.suffix in (".py", ".toml", ".yaml"))


def _page_name(path: Path) -> str:
    return "-".join(["source", *path.relative_to(ROOT).parts]) + ".md"


def _page_text(path: Path) -> str:
    if path.is_dir():
        body = "\n".join(f"- [`{file.relative_to(path)}`]({_page_name(file)})" for file in _sources_in(path))
    else:
        body = f"````{path.suffix.removeprefix('.')}\n{path.read_text()}````"
    return f"# `{path.relative_to(ROOT)}`\n\n{body}\n"
