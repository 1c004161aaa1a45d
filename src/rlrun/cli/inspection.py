"""Looking at a config instead of running it: `--cfg` and shell completion."""

import sys

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.plugins import Plugins
from hydra.plugins.completion_plugin import CompletionPlugin

from rlrun.config.compose import Composer, Composition
from rlrun.config.overrides import unknown_key
from rlrun.config.trees import ABSENT, lookup
from rlrun.config.yaml_text import dump
from rlrun.errors import Refusal
from rlrun.tracking.address import without_credentials


def print_config(composition: Composition, what: str, package: str | None) -> None:
    """Print the `job` or `hydra` config or `all` of it as YAML, without credentials. `package` selects one part."""
    job, hydra = composition.settings.plain(), {"hydra": composition.hydra}
    if uri := job["tracking"]["uri"]:
        job["tracking"]["uri"] = without_credentials(uri)
    config = {"job": job, "hydra": hydra, "all": hydra | job}[what]
    part = lookup(config, package, ABSENT) if package else config
    if part is ABSENT:
        raise unknown_key(str(package), config)
    for note in composition.notes:
        print(f"# {note}", file=sys.stderr)
    print(dump(part, allow_unicode=sys.stdout.encoding in ("utf-8", None)), end="")


def complete(composer: Composer, words: list[str]) -> None:
    """Hydra's own completion: `install=bash` prints a script, which calls back with `query=bash`."""
    plugins = {kind.provides(): kind for kind in Plugins.instance().discover(CompletionPlugin)}  # type: ignore[attr-defined]
    action, _, shell = " ".join(words).partition("=")
    if action not in ("install", "uninstall", "query") or shell not in plugins:
        raise Refusal(f"-sc takes install=SHELL or uninstall=SHELL, for one of {', '.join(plugins)}.")
    plugin = plugins[shell](ConfigLoaderImpl(composer.library.search_path))  # type: ignore[call-arg]
    getattr(plugin, action)(*([composer.config_name] if action == "query" else []))
