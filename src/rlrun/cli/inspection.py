"""Looking at a config instead of running it: `--cfg` and shell completion."""

import sys

from rlrun.config.compose import Composer, Composition
from rlrun.config.hydra_adapter import complete_in_shell
from rlrun.config.overrides import unknown_key
from rlrun.config.trees import ABSENT, lookup
from rlrun.config.yaml_files import dump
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
    complete_in_shell(composer.library.repository, composer.config_name, words)
