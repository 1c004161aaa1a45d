"""From a config as it was written to the one that runs: its references followed, and Hydra's keys acted on."""

import secrets
from pathlib import Path

from rlrun.config.hydra_keys import ACTING, HydraSettings, check_hydra, is_multirun
from rlrun.config.interpolation import escaped, interpolate, references
from rlrun.config.trees import MISSING, Tree, is_under, leaves, lookup, merge, nest, replaced
from rlrun.errors import Refusal
from rlrun.files import typed_path
from rlrun.settings.run import RunSettings

_FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir", "hydra.runtime.output_dir")
# A launcher's defaults that stand for the sweep's own folder and name, which a sweep fills in.
_LAUNCHER_PLACEHOLDERS = ("${hydra.sweep.dir}/.submitit/%j", "${hydra.job.name}")


class Resolver:
    """Every config that it resolves sees the same time, and the same new folder, as the jobs of a sweep must."""

    def __init__(self) -> None:
        self._cache: Tree = {}
        self._new_folder = "runs/${now:%Y-%m-%d_%H-%M-%S}_" + secrets.token_hex(2)

    def resolve(self, config: Tree, asked: Tree, facts: Tree) -> tuple[Tree, HydraSettings]:
        """The job's config, and Hydra's settings.

        `asked` is the part of Hydra's node that the user set. `facts` is the part that rlrun fills in.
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
        # A top key that is none of rlrun's may be there for others to refer to, or be an option that sets nothing.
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
