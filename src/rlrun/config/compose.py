"""Puts a config together. The command line beats an experiment, which beats a preset, which beats the groups."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from rlrun.config.command_line import apply_overrides, sort_overrides
from rlrun.config.env_ids import env_values
from rlrun.config.hydra_keys import asked_of, readable, unsupported, with_settings
from rlrun.config.interpolation import escaped, references
from rlrun.config.library import GROUPS, Choice, Layer, Library, Selection
from rlrun.config.overrides import OPEN_KEYS, key_of
from rlrun.config.own_settings import own_defaults
from rlrun.config.resolution import Resolver
from rlrun.config.saved_config import read_config_file, was_saved_by_a_run
from rlrun.config.trees import ABSENT, Tree, is_under, lookup, merge, replaced, written
from rlrun.config.tuning import experiment_values, preset_name, preset_values, split_at_preset
from rlrun.config.validation import validate
from rlrun.config.yaml_files import read_text
from rlrun.errors import Refusal
from rlrun.settings.run import RunSettings
from rlrun.tracking import uri_for_repeat

_HYDRA_ALONE = "_dummy_empty_config_"  # Hydra's name for no top config


@dataclass(frozen=True)
class Composition:
    settings: RunSettings
    hydra: Tree  # Hydra's own node, in which the keys that the user set are resolved and checked
    notes: list[str]  # choices made for the user, to be said at the start


class Composer:
    def __init__(self, config_dirs: Sequence[Path] = (), config_name: str = "config") -> None:
        self.library = Library(config_dirs)
        self.config_name = config_name
        self._resolver = Resolver()
        if (file := self.library.file(config_name)) is None:
            folders = ", ".join(map(str, config_dirs)) or "the built-in folder; add --config-path DIR"
            raise Refusal(f"--config-name {config_name}: there is no such file in {folders}.")
        self._file, self._is_from_a_run = file, was_saved_by_a_run(file, read_text(file))

    def compose(self, overrides: Sequence[str], facts: Tree | None = None) -> Composition:
        """`facts` is what a sweep knows of a job for Hydra's node, such as {"job": {"num": 3}}."""
        if self._whole_config is not None:
            return self._repeat(self._whole_config, overrides, facts or {})
        choices, values = sort_overrides(self.library, overrides)
        selection = self.library.select(self.config_name, choices)
        if missing := [group for group in GROUPS if not selection.choices.get(group)]:
            raise Refusal(f"{self.config_name} chooses no {missing[0]}. Start it with `defaults: [config, _self_]`.")

        below, above = split_at_preset(selection)
        chosen = Selection(selection.choices, [layer for layer in above.layers if _is_chosen(layer.path, choices)])
        groups, recipe = below.merged(), merge(merge(above.merged(), experiment_values(selection)), chosen.merged())
        typed = {override.key_or_group: override.value() for override in values}

        def final(key: str) -> str | None:
            value = typed.get(key, lookup(recipe, key, lookup(groups, key)))
            return None if value is None else str(value)

        groups["env"] = env_values(self.library, below, final("env.id"))
        names = [final("env.game") or groups["env"].get("game"), groups["env"]["name"], groups["env"]["family"]]
        preset = preset_name(self.library, final("preset") or "none", str(final("algo.name")), names)
        tuned, notes = preset_values(self.library, self.config_name, preset, selection)

        declared = {group: own_defaults(group, final(f"{group}._target_")) for group in ("algo", "model")}
        config = apply_overrides(merge(merge(merge(declared, groups), tuned), recipe), values, notes)
        config |= {"preset": preset, "experiment": selection.choices.get("experiment")}
        settings, hydra = self._finish(config, overrides, selection, facts or {})
        layers = [*selection.layers, *([self.library.layer(f"preset/{preset}")] if tuned else [])]
        return Composition(settings, hydra, notes + _switch_notes(layers, settings))

    def revive(self, saved: Tree, overrides: Sequence[str] = ()) -> Composition:
        """A run's saved config, as it is: no preset or experiment applies again.

        Keys that rlrun has gained since it was saved get their defaults.
        """
        for text in overrides:
            if re.match(r"[+~]*hydra[./=]", text):
                raise Refusal(
                    f"{text}: Hydra's keys apply to the command that starts a run. Leave it out, "
                    "or repeat that command with resume=auto. Variables can also be set in the shell."
                )
        return self._revive(_as_a_run_saves(saved), overrides, {})

    def with_gained_keys(self, saved: Tree) -> Tree:
        """A saved config with the defaults of the keys that rlrun has gained since. It imports none of its code."""
        defaults = self._defaults_under(saved, {}).merged()
        return merge({key: value for key, value in defaults.items() if key != "hydra"}, saved)

    def hydra_node(self, overrides: Sequence[str]) -> Tree:
        """Hydra's node as it is written, which says whether a command is a sweep before its values are whole."""
        if self._whole_config is not None:
            return merge({"hydra": self._built_in.hydra_node(overrides)}, self._whole_config)["hydra"]
        choices, values = sort_overrides(self.library, overrides)
        config = {"hydra": self.library.select(self.config_name, choices).merged()["hydra"]}
        typed = [override for override in values if is_under(override.key_or_group, ("hydra",))]
        return apply_overrides(config, typed, notes=[])["hydra"]

    @cached_property
    def _whole_config(self) -> Tree | None:
        """The top config, if it has every value itself, as a run's config.yaml does. Its texts are not references."""
        if self._is_from_a_run:
            return _as_a_run_saves(read_config_file(self._file))
        primary = self.library.layer(self.config_name)
        if lookup(primary.values, "hydra.searchpath"):  # Now, as its defaults list would fail without the folders.
            raise unsupported("searchpath")
        return primary.values if primary.is_whole else None

    @cached_property
    def _with_the_users_store(self) -> Tree:
        """A run's config may be a stranger's, and name an MLflow server that must not get the user's token."""
        uri = uri_for_repeat(lookup(self._whole_config, "tracking.uri"), Path.cwd())
        return replaced(self._whole_config, "tracking.uri", uri)

    @cached_property
    def _built_in(self) -> "Composer":
        """Without the user's folders. One is a run's, whose config.yaml would shadow the one with the defaults."""
        return Composer()

    def _repeat(self, whole: Tree, overrides: Sequence[str], facts: Tree) -> Composition:
        types_a_store = "tracking.uri" in map(key_of, overrides)
        config = self._with_the_users_store if self._is_from_a_run and not types_a_store else whole
        composition = self._built_in._revive(config, overrides, facts)
        literal = [key for key in references(whole) if not (self._is_from_a_run or key.startswith("hydra."))]
        notes = [f"{key} stays text: a file with every key and no defaults list has no references." for key in literal]
        return replace(composition, notes=composition.notes + notes)

    def _revive(self, saved: Tree, overrides: Sequence[str], facts: Tree) -> Composition:
        choices, values = sort_overrides(self.library, overrides)
        for group, option in choices.items():
            chosen = lookup(saved, f"{group}.name", saved.get(group))
            if not group.startswith("hydra/") and option != written(chosen):
                raise Refusal(f"{group}={option}: a saved config cannot change its {group}. Start a new run instead.")
        defaults = self._defaults_under(saved, {key: choices[key] for key in choices if key.startswith("hydra/")})
        config = merge(defaults.merged(), {key: saved[key] if key == "hydra" else escaped(saved[key]) for key in saved})
        for key in OPEN_KEYS:  # An entry that the run had removed stays so.
            if key != "hydra" and (entries := lookup(saved, key, ABSENT)) is not ABSENT:
                config = replaced(config, key, escaped(entries))
        notes: list[str] = []
        return Composition(*self._finish(apply_overrides(config, values, notes), overrides, defaults, facts), notes)

    def _defaults_under(self, saved: Tree, hydra_choices: dict[str, Choice]) -> Selection:
        names = {group: lookup(saved, f"{group}.name") for group in GROUPS}
        names["env"] = "atari" if lookup(saved, "env.game") else "gym"
        known = {group: name for group, name in names.items() if name in self.library.options(group)}
        return self.library.select(self.config_name, known | hydra_choices).without(*(set(GROUPS) - set(known)))

    def _finish(
        self, config: Tree, overrides: Sequence[str], selection: Selection, facts: Tree
    ) -> tuple[RunSettings, Tree]:
        default_node = self.library.select(_HYDRA_ALONE, {}).merged()["hydra"]
        asked = asked_of(config["hydra"], default_node)
        facts = merge(readable(asked, overrides, selection.choices, self.config_name), facts)
        config, hydra = self._resolver.resolve(config, asked, facts)
        for group, option in selection.choices.items():
            if option and (name := re.split("[/@]", group)[0]) in config.keys() - RunSettings.model_fields.keys():
                raise Refusal(
                    f"{group}={option} has no effect: its values are under `{name}`, and nothing refers to them. "
                    f"Start its file with the line `# @package _global_`, or use them as ${{{name}.KEY}}."
                )
        return validate(config), with_settings(default_node, hydra)


def _as_a_run_saves(config: Tree) -> Tree:
    """Its folder may be a stranger's, and these keys could set variables or bring in other files."""
    for key in config.keys() & {"hydra", "defaults"}:
        raise Refusal(f"A run's config.yaml has no key `{key}`. Delete it, or move it to an experiment of your own.")
    return config


def _is_chosen(path: str, choices: dict[str, Choice]) -> bool:
    return any(path.startswith(f"{group.partition('@')[0]}/") for group in choices)


def _switch_notes(layers: Sequence[Layer], settings: RunSettings) -> list[str]:
    """Of a yes or a no that became a flag though no setting declares it one, as in env.kwargs."""
    words = {key: word for layer in layers for key, word in layer.switch_words.items()}
    config = settings.plain() if words else {}
    return [
        f"{key}: {word} is read as {written(flag)}, as YAML has it. Write '{word}' in quotes for the text."
        for key, word in words.items()
        if is_under(key, ("env.kwargs", "env.wrappers", "callbacks")) and isinstance(flag := lookup(config, key), bool)
    ]
