"""Puts a config together. The command line beats an experiment, which beats a preset, which beats the groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.override_parser.types import Override

from rlrun.errors import Refusal
from rlrun.run.config.env_ids import env_values, looks_like_id
from rlrun.run.config.interpolation import interpolate
from rlrun.run.config.library import GROUPS, Library, Selection
from rlrun.run.config.overrides import apply_override, parse_override
from rlrun.run.config.own_settings import own_defaults
from rlrun.run.config.trees import Tree, lookup, merge
from rlrun.run.config.tuning import experiment_values, preset_name, preset_values
from rlrun.run.config.validation import validate
from rlrun.settings.run import RunSettings


@dataclass(frozen=True)
class Composition:
    settings: RunSettings
    hydra: Tree  # Hydra's own node, not interpolated
    notes: list[str]  # choices made for the user, to be said at the start


class Composer:
    def __init__(self, config_dirs: Sequence[Path] = (), config_name: str = "config") -> None:
        self.library = Library(config_dirs)
        self.config_name = config_name
        if self.library.file(config_name) is None:
            folders = ", ".join(map(str, config_dirs)) or "the built-in folder; add --config-path DIR"
            raise Refusal(f"--config-name {config_name}: there is no such file in {folders}.")

    def compose(self, overrides: Sequence[str]) -> Composition:
        primary = self.library.layer(self.config_name)
        if not primary.chooses and lookup(primary.values, "algo.name"):
            # The user's folder is a run's here, and its config.yaml would shadow the one with the defaults.
            return Composer().revive(primary.values, overrides)
        choices, values = self._sort(overrides)
        selection = self.library.select(self.config_name, choices)
        if missing := [group for group in GROUPS if not selection.choices.get(group)]:
            raise Refusal(f"{self.config_name} chooses no {missing[0]}. Start it with `defaults: [config, _self_]`.")

        groups, experiment = selection.without("experiment").merged(), experiment_values(selection)
        typed = {override.key_or_group: override.value() for override in values}

        def final(key: str) -> str | None:
            value = typed.get(key, lookup(experiment, key, lookup(groups, key)))
            return None if value is None else str(value)

        groups["env"] = env_values(self.library, selection, final("env.id"))
        names = [final("env.game") or groups["env"].get("game"), groups["env"]["name"], groups["env"]["family"]]
        preset = preset_name(self.library, str(final("preset")), str(final("algo.name")), names)
        tuned, notes = preset_values(self.library, self.config_name, preset, selection)

        declared = {group: own_defaults(group, final(f"{group}._target_")) for group in ("algo", "model")}
        config = merge(merge(merge(declared, groups), tuned), experiment)
        for override in values:
            config = apply_override(config, override)
        hydra = config.pop("hydra")
        config |= {"preset": preset, "experiment": selection.choices.get("experiment")}
        return Composition(validate(interpolate(config)), hydra, notes)

    def revive(self, saved: Tree, overrides: Sequence[str] = ()) -> Composition:
        """A run's saved config, as it is: no preset or experiment applies again.

        Keys that rlrun has gained since it was saved get their defaults.
        """
        choices, values = self._sort(overrides)
        for group, option in choices.items():
            if group in (*GROUPS, "experiment") and option != lookup(saved, f"{group}.name", saved.get(group)):
                raise Refusal(f"{group}={option}: a saved config cannot change its {group}. Start a new run instead.")
        config = merge(self._defaults_under(saved).merged(), saved)
        for override in values:
            config = apply_override(config, override)
        hydra = config.pop("hydra")
        return Composition(validate(config), hydra, [])

    def _defaults_under(self, saved: Tree) -> Selection:
        names = {group: lookup(saved, f"{group}.name") for group in GROUPS}
        names["env"] = "atari" if lookup(saved, "env.game") else "gym"
        known = {group: name for group, name in names.items() if name in self.library.options(group)}
        return self.library.select(self.config_name, known).without(*(set(GROUPS) - set(known)))

    def _sort(self, overrides: Sequence[str]) -> tuple[dict[str, str], list[Override]]:
        """Tell choices of options from values."""
        choices: dict[str, str] = {}
        values: list[Override] = []
        for text in overrides:
            override = parse_override("preset=none" if text in ("~preset", "preset=null") else text)
            key = override.key_or_group
            if key in ("preset", "hydra") or "." in key or not self.library.is_group(key):
                values.append(override)
                continue
            option = "null" if override.is_delete() or override.value() is None else str(override.value())
            choices[key] = option
        if looks_like_id(env := choices.get("env", "")) and env not in self.library.options("env"):
            values.insert(0, parse_override(f"env.id={env}"))
            choices["env"] = "gym"
        for group, option in choices.items():
            if (group, option) != ("experiment", "null"):
                self.library.require(group, option)
        names_an_id = any(override.key_or_group == "env.id" for override in values)
        if names_an_id and not choices.keys() & {"env", "experiment"}:
            choices["env"] = "gym"  # rather than another env's id under the default env's name and preset
        return choices, values
