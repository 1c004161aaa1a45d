"""The last step of composing: fills in the `${...}` references, and the folders of Hydra's that they may name."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.hydra_adapter import setup_globals
from rlrun.config.hydra_keys import ACTING, HydraSettings, check_hydra, is_multirun
from rlrun.config.references import escaped, references, to_omegaconf, with_original_keys
from rlrun.config.trees import MISSING, Tree, is_under, leaves, lookup, merge, nest, replaced
from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.settings.run import RunSettings

MAX_REFERENCES = 1_000  # followed to interpolate one config

_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra.runtime.output_dir")
# A launcher's defaults that stand for the sweep's own folder and name, which a sweep fills in.
_LAUNCHER_PLACEHOLDERS = ("${hydra.sweep.dir}/.submitit/%j", "${hydra.job.name}")


class Interpolator:
    """Interpolates whole configs. They all get the same `${now:...}` and new folder, as the jobs of a sweep must."""

    def __init__(self) -> None:
        self._cache: Tree = {}
        self._new_folder = "runs/${now:%Y-%m-%d_%H-%M-%S}_" + secrets.token_hex(2)

    def fill_in(self, config: Tree, asked: Tree, facts: Tree) -> tuple[Tree, HydraSettings]:
        """The job's config with every reference filled in, and Hydra's settings.

        `asked` is the part of the `hydra` node that the user set. `facts` is the part that rlrun supplies.
        """
        job = {key: value for key, value in config.items() if key != "hydra"}
        for key, value in leaves(job | {"hydra": asked}):
            if value is MISSING:
                raise Refusal(f"{key} is ???, which means that it must be given. Add {key}=VALUE.")
        # A sweep's params become overrides, and are resolved in each job.
        params, asked = lookup(asked, "sweeper.params"), {key: asked[key] for key in asked if key != "sweeper"}
        if isinstance(launcher := asked.get("launcher"), dict):
            asked["launcher"] = {key: value for key, value in launcher.items() if value not in _LAUNCHER_PLACEHOLDERS}
        targets = [target for found in references(job | {"hydra": asked}).values() for target in found]

        known = merge({"job": {"name": "rlrun"}}, merge(escaped(facts), asked))
        visible = self._with_folders(job | {"hydra": known}, any(is_under(key, _FOLDER_KEYS) for key in targets))
        keys = [key for key in ACTING if lookup(asked, key) is not None]
        resolved = interpolate(visible, [*job, *(f"hydra.{key}" for key in keys)], self._cache)
        for key in keys:
            asked = replaced(asked, key, resolved.pop(f"hydra.{key}"))
        hydra = check_hydra(asked | nest("sweeper.params", params) if params is not None else asked)
        if hydra.job.name and lookup(resolved, "tracking.run_name", "") is None:
            resolved = replaced(resolved, "tracking.run_name", hydra.job.name)
        # A top-level key that is not a setting is dropped if it is only referred to, or if its option sets nothing.
        variables = {key.partition(".")[0] for key in targets} | {key for key in job if job[key] == {}}
        variables -= RunSettings.model_fields.keys()
        return {key: value for key, value in resolved.items() if key not in variables}, hydra

    def _with_folders(self, config: Tree, are_referred_to: bool) -> Tree:
        """`run_dir` and Hydra's keys for the same folder, each filled in from the other."""
        is_sweep = is_multirun(config["hydra"])
        key = "hydra.sweep.dir" if is_sweep else "hydra.run.dir"
        if config.get("run_dir") is None:
            config = config | {"run_dir": lookup(config, key) or (self._new_folder if are_referred_to else None)}
        if not are_referred_to:
            return config
        usual = {"run": {"dir": "${run_dir}"}, "sweep": {"dir": "${run_dir}", "subdir": ""}}
        config = replaced(merge({"hydra": usual}, config), key, config["run_dir"])
        parts = interpolate(config, ["run_dir", *(["hydra.sweep.subdir"] if is_sweep else [])], self._cache)
        folder = typed_path(str(Path(*map(str, parts.values())))).resolve()
        return merge(nest("hydra.runtime.output_dir", escaped(str(folder))), config)


def interpolate(config: Tree, keys: Iterable[Any] | None = None, cache: Tree | None = None) -> Tree:
    """The values at these keys (by default, all top-level keys), with their references filled in.

    Calls that share a `cache` get the same time from ${now:...}.
    """
    values = dict(config) if keys is None else {key: lookup(config, str(key)) for key in keys}
    pending = [key for key in values if any("${" in str(leaf) for _, leaf in leaves(values[key]))]
    if not pending:
        return values
    _refuse_explosion(references(config))
    setup_globals()
    try:
        whole = to_omegaconf(config)
        OmegaConf.get_cache(whole).update(cache or {})
        for key in pending:
            value = OmegaConf.select(whole, str(key))
            plain = OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
            values[key] = with_original_keys(plain)
    except OmegaConfBaseException as error:
        raise Refusal(f"{error.full_key} cannot be resolved: {str(error).splitlines()[0]}") from None
    if cache is not None:
        cache.update(OmegaConf.get_cache(whole))
    return values


def _refuse_explosion(found: dict[str, list[str]]) -> None:
    """Refuse references that loop or multiply, by counting those that OmegaConf would have to follow."""
    pending = list(found)
    for _ in range(MAX_REFERENCES):
        if not pending:
            return
        key = pending.pop()
        for target in found[key]:
            pending += [other for other in found if is_under(other, (target,)) or is_under(target, (other,))]
        if len(pending) > MAX_REFERENCES:
            break
    raise Refusal(f"{key}: the config's ${{...}} references loop, or multiply past {MAX_REFERENCES:,}.")
