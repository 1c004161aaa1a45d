"""OmegaConf's ${...} references, resolved once the config is whole."""

import re

from hydra.core.utils import setup_globals
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.errors import Refusal
from rlrun.run.config.trees import Tree, flatten

MAX_REFERENCES = 1_000  # followed to resolve one config

_REFERENCE = re.compile(r"(?<!\\)\$\{\s*([^\s${}]*)")


def interpolate(config: Tree) -> Tree:
    references = {key: found for key, value in flatten(config).items() if (found := _REFERENCE.findall(str(value)))}
    if "${" not in str(config):
        return config
    _refuse_explosion(references)
    setup_globals()
    try:
        return OmegaConf.to_container(OmegaConf.create(config), resolve=True)  # type: ignore[return-value]
    except OmegaConfBaseException as error:
        raise Refusal(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None


def _refuse_explosion(references: dict[str, list[str]]) -> None:
    """Follow every reference as OmegaConf would, but only counting. A loop is caught the same way."""
    pending = list(references)
    for _ in range(MAX_REFERENCES):
        if not pending:
            return
        key = pending.pop()
        for target in references[key]:
            relative = target.lstrip(".")
            parents = key.split(".")[: len(relative) - len(target)] if relative != target else []
            target = ".".join([*parents, re.split(r"\[|\.\d", relative)[0]])
            pending += [other for other in references if f"{other}.".startswith(f"{target}.")]
    raise Refusal(f"{key}: the config's ${{...}} references loop, or multiply past {MAX_REFERENCES:,}.")
