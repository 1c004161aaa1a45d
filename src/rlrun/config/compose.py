"""Takes a command line through parsing, composing and validation.

The command line beats an experiment, which beats what `init_from` brings, then a preset, then the groups' files.
Without a preset, the general defaults replace values of the built-in files alone.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from rlrun.config.editions import EDITION, folders_of
from rlrun.config.env_ids import env_values
from rlrun.config.general_defaults import general_values
from rlrun.config.hydra_adapter import NO_PRIMARY_CONFIG, Choice
from rlrun.config.hydra_keys import (
    changed_hydra_keys,
    check_single_run_keys,
    is_multirun,
    job_facts,
    unsupported,
    with_settings,
)
from rlrun.config.inheritance import LOCATING_KEYS, Inheritance, SourceReader, inherit, open_groups, without_values_of
from rlrun.config.interpolation import Interpolator
from rlrun.config.library import GROUPS, Library
from rlrun.config.overrides import OPEN_KEYS, apply_overrides, key_of
from rlrun.config.own_settings import BASES, own_defaults
from rlrun.config.parse import ParsedOverrides, parse
from rlrun.config.presets import (
    experiment_values,
    extended_algorithm,
    fitted_to_optimizer,
    preset_name,
    preset_values,
    split_at_preset,
)
from rlrun.config.references import escaped, references
from rlrun.config.saved_config import read_config_file, was_saved_by_a_run
from rlrun.config.shares import with_even_shares
from rlrun.config.trees import ABSENT, Tree, differences, flatten, is_under, lookup, merge, nest, replaced, written
from rlrun.config.validation import validate
from rlrun.config.yaml_files import read_text
from rlrun.errors import Refusal
from rlrun.settings.run import RunSettings


@dataclass(frozen=True)
class Composition:
    """The validated result of composing one command line."""

    settings: RunSettings
    hydra: Tree  # the `hydra` node, in which the keys that the user set are interpolated and validated
    notes: list[str]  # choices made for the user, to be printed at the start
    defaulted: tuple[str, ...] = ()  # the keys whose values are general defaults
    # The command's settings in each earlier edition of the defaults, newest first. Only stored work needs them.
    earlier: Callable[[], Iterable[RunSettings]] = field(default=tuple, compare=False, repr=False)

    def as_begun(self, saved: Tree) -> RunSettings:
        """The settings in the edition that comes closest to `saved`, the config of the work that the command began."""

        def distance(settings: RunSettings) -> tuple[int, int]:
            asked = [new for _, new in differences(saved, settings.plain()).values()]
            return len(asked) - asked.count("auto"), len(asked)  # A run records a value for each `auto`.

        return min([self.settings, *self.earlier()], key=distance)


@dataclass(frozen=True)
class _Merged:
    """A config with its overrides applied, before interpolation and validation."""

    config: Tree
    choices: dict[str, str | None]  # the option of each group
    notes: list[str]
    boolean_words: dict[str, str] = field(default_factory=dict)  # the files' unquoted yes, no, on and off, by key
    defaulted: tuple[str, ...] = ()


def _trust_no_store(saved_uri: object, cwd: Path) -> str | None:
    return "none" if str(saved_uri or "").lower() == "none" else None


class Composer:
    """Makes validated settings from overrides, on top of either the config files or a run's saved config.

    `config_dirs` are searched before the built-in folder, and `config_name` is the primary config. If that is a run's
    config.yaml, it may be a stranger's and name an MLflow server that must not get the user's token. So its
    `tracking.uri` is replaced by `vet_saved_uri(uri, cwd)`, which by default keeps only `none`. The commands pass
    `rlrun.tracking.uri_for_repeat`, which also keeps the user's own stores. They pass `read_source` too, without
    which `init_from` brings no settings. `edition` is that of the shipped presets and general defaults.
    """

    def __init__(
        self,
        config_dirs: Sequence[Path] = (),
        config_name: str = "config",
        *,
        vet_saved_uri: Callable[[object, Path], str | None] = _trust_no_store,
        read_source: SourceReader | None = None,
        edition: int = EDITION,
    ) -> None:
        self.library = Library([*config_dirs, *folders_of(edition)])
        self.config_name, self._config_dirs, self._edition = config_name, config_dirs, edition
        self._vet_saved_uri, self._read_source, self._interpolator = vet_saved_uri, read_source, Interpolator()
        if (file := self.library.file(config_name)) is None:
            folders = ", ".join(map(str, config_dirs)) or "the built-in folder; add --config-path DIR"
            raise Refusal(f"--config-name {config_name}: there is no such file in {folders}.")
        self._file, self._is_from_a_run = file, was_saved_by_a_run(file, read_text(file))

    def compose(self, overrides: Sequence[str], facts: Tree | None = None) -> Composition:
        """Compose a new run. A sweep adds `facts` about the job to the `hydra` node, such as {"job": {"num": 3}}."""
        if self._complete_config is not None:
            return self._repeat(self._complete_config, overrides, facts or {})
        composition = self._run_stages(overrides, saved=None, facts=facts or {}, general=True)
        return replace(composition, earlier=partial(self._in_earlier_editions, overrides, facts))

    def _in_earlier_editions(self, overrides: Sequence[str], facts: Tree | None) -> Iterator[RunSettings]:
        for composer in self._earlier_composers:
            with suppress(Refusal):  # An edition that refuses the command began no work with it.
                yield composer.compose(overrides, facts).settings

    @cached_property
    def _earlier_composers(self) -> list["Composer"]:
        return [
            Composer(self._config_dirs, self.config_name, read_source=self._read_source, edition=edition)
            for edition in range(self._edition - 1, 0, -1)
        ]

    def revive(self, saved: Tree, overrides: Sequence[str] = ()) -> Composition:
        """Compose on top of a run's saved config. No preset or experiment applies again.

        Keys that rlrun has gained since the config was saved get their defaults.
        """
        for text in overrides:
            if re.match(r"[+~]*hydra[./=]", text):
                raise Refusal(
                    f"{text}: Hydra's keys apply to the command that starts a run. Leave it out, "
                    "or repeat that command with resume=auto. Variables can also be set in the shell."
                )
        return self._run_stages(overrides, saved=_checked_as_saved(saved), facts={})

    def _run_stages(
        self, overrides: Sequence[str], saved: Tree | None, facts: Tree, general: bool = False
    ) -> Composition:
        """Parse, compose and validate: the one path that every override takes."""
        parsed = parse(self.library, overrides)
        if saved is None:
            merged = self._merge_files(parsed, self._inheritance(parsed, overrides, facts), general)
        else:
            merged = self._merge_saved(saved, parsed)
        config, hydra = self._interpolate(merged, overrides, facts)
        try:
            settings = validate(config)
        except Refusal as refusal:
            if not merged.defaulted:
                raise
            # What the user did not ask for must not get a run refused. If the fault is theirs, this raises too.
            plain = self._run_stages(overrides, saved, facts)
            return replace(
                plain, notes=[*plain.notes, f"The general defaults are left out, because of this: {refusal}"]
            )
        notes = merged.notes + _boolean_notes(merged.boolean_words, settings)
        return Composition(settings, hydra, notes, merged.defaulted)

    def _inheritance(self, parsed: ParsedOverrides, overrides: Sequence[str], facts: Tree) -> Inheritance:
        """What `init_from` brings. To find its run, the config is first merged without that."""
        groups = open_groups(self.library, self.library.select(self.config_name, parsed.choices), parsed)
        if groups is None or self._read_source is None:
            return Inheritance()
        draft = self._merge_files(without_values_of(groups, parsed), Inheritance(), with_general=True)
        config = draft.config
        # A reference may name a key that only the source has, so none is followed without need.
        if any("${" in str(lookup(config, key)) for key in LOCATING_KEYS):
            config, _ = self._interpolate(draft, overrides, facts)
        source = self._read_source({key: lookup(config, key) for key in LOCATING_KEYS}, groups)
        return inherit(self.library, source, groups, config)

    def _merge_files(self, parsed: ParsedOverrides, inherited: Inheritance, with_general: bool) -> _Merged:
        """From weakest to strongest: own defaults, the groups, the preset, `inherited`, the recipe, the overrides."""
        selection = self.library.select(self.config_name, parsed.choices | inherited.choices)
        if missing := [group for group in GROUPS if not selection.choices.get(group)]:
            raise Refusal(f"{self.config_name} chooses no {missing[0]}. Start it with `defaults: [config, _self_]`.")

        # The recipe is the user's files that come after the groups, the experiment, and any such file that is typed.
        below, above = split_at_preset(selection)
        chosen = replace(above, layers=[layer for layer in above.layers if _is_chosen(layer.path, parsed.choices)])
        groups, recipe = below.merged(), merge(merge(above.merged(), experiment_values(selection)), chosen.merged())
        typed = {override.key_or_group: override.value() for override in parsed.values}
        groups = inherited.laid_over(fitted_to_optimizer(groups, below))

        def final(key: str) -> str | None:
            """The value that a key will end up with, for the keys that decide what else is merged."""
            value = typed.get(key, lookup(recipe, key, lookup(groups, key)))
            return None if value is None else str(value)

        groups["env"] = merge(env_values(self.library, below, final("env.id")), inherited.values.get("env", {}))
        names = [final("env.game") or groups["env"].get("game"), groups["env"]["name"], groups["env"]["family"]]
        if extended := extended_algorithm(below):
            groups["algo"]["extends"] = extended
        preset = preset_name(self.library, final("preset") or "none", str(final("algo.name")), names, extended)
        tuned, notes = preset_values(self.library, self.config_name, preset, selection)

        declared = {group: own_defaults(group, final(f"{group}._target_")) for group in BASES}
        general: Tree = {}
        # A file that turns presets off is a whole recipe, as those of `rlrun zoo` and `rlrun tune` are.
        if with_general and preset == "none" and not recipe.get("preset") == final("preset") == "none":
            given = [declared, inherited.values, recipe, *(nest(key, value) for key, value in typed.items())]
            general = general_values(self.library, self.config_name, selection, str(final("algo.name")), given)
        below_recipe = inherited.laid_over(merge(merge(declared, groups), tuned or general))
        config = apply_overrides(merge(below_recipe, recipe), parsed.values, notes)
        config = with_even_shares(config, set(typed), notes)
        config |= {"preset": preset, "experiment": selection.choices.get("experiment")}
        layers = [*selection.layers, *([self.library.layer(f"preset/{preset}")] if tuned else [])]
        words = {key: word for layer in layers for key, word in layer.boolean_words.items()}
        return _Merged(config, selection.choices, inherited.notes + notes, words, tuple(flatten(general)))

    def _merge_saved(self, saved: Tree, parsed: ParsedOverrides) -> _Merged:
        """From weakest to strongest: today's defaults, the saved config, the overrides."""
        hydra_choices = {group: option for group, option in parsed.choices.items() if group.startswith("hydra/")}
        if parsed.choices.get("env") == "gym" and lookup(saved, "env.name") == "none":
            saved = replaced(saved, "env.name", "gym")  # A policy that was learned with no env is given one to act in.
        for group, option in parsed.choices.items():
            if group not in hydra_choices and option != written(lookup(saved, f"{group}.name", saved.get(group))):
                raise Refusal(f"{group}={option}: a saved config cannot change its {group}. Start a new run instead.")
        defaults, choices = self._defaults_under(saved, hydra_choices)
        config = merge(defaults, {key: saved[key] if key == "hydra" else escaped(saved[key]) for key in saved})
        for key in OPEN_KEYS:  # An entry that the run had removed stays removed.
            if key != "hydra" and (entries := lookup(saved, key, ABSENT)) is not ABSENT:
                config = replaced(config, key, escaped(entries))
        notes: list[str] = []
        return _Merged(apply_overrides(config, parsed.values, notes), choices, notes)

    def _interpolate(self, merged: _Merged, overrides: Sequence[str], facts: Tree) -> tuple[Tree, Tree]:
        """The job's config and the `hydra` node, with their references filled in."""
        default_node = self.library.select(NO_PRIMARY_CONFIG, {}).merged()["hydra"]
        asked = changed_hydra_keys(merged.config["hydra"], default_node)
        facts = merge(job_facts(asked, overrides, merged.choices, self.config_name), facts)
        config, hydra = self._interpolator.fill_in(merged.config, asked, facts)
        for group, option in merged.choices.items():
            if option and (name := re.split("[/@]", group)[0]) in config.keys() - RunSettings.model_fields.keys():
                raise Refusal(
                    f"{group}={option} has no effect: its values are under `{name}`, and nothing refers to them. "
                    f"Start its file with the line `# @package _global_`, or use them as ${{{name}.KEY}}."
                )
        return config, with_settings(default_node, hydra)

    def with_gained_keys(self, saved: Tree) -> Tree:
        """A saved config with the defaults of the keys that rlrun has gained since. None of its code is imported."""
        defaults, _ = self._defaults_under(saved, {})
        return merge({key: value for key, value in defaults.items() if key != "hydra"}, saved)

    def hydra_node(self, overrides: Sequence[str]) -> Tree:
        """The `hydra` node before interpolation. It tells whether a command is a sweep before a job can be composed."""
        if self._complete_config is not None:
            return merge({"hydra": self._built_in.hydra_node(overrides)}, self._complete_config)["hydra"]
        parsed = parse(self.library, overrides)
        config = {"hydra": self.library.select(self.config_name, parsed.choices).merged()["hydra"]}
        typed = [override for override in parsed.values if is_under(override.key_or_group, ("hydra",))]
        return apply_overrides(config, typed, notes=[])["hydra"]

    def _defaults_under(self, saved: Tree, hydra_choices: dict[str, Choice]) -> tuple[Tree, dict[str, str | None]]:
        """Today's values for the options that a saved config names, and the choices that led to their files."""
        names = {group: lookup(saved, f"{group}.name") for group in GROUPS}
        names["algo"] = lookup(saved, "algo.extends") or names["algo"]
        names["env"] = "atari" if lookup(saved, "env.game") else "gym"
        known = {group: name for group, name in names.items() if name in self.library.options(group)}
        selection = self.library.select(self.config_name, known | hydra_choices).without(*(set(GROUPS) - set(known)))
        return fitted_to_optimizer(selection.merged(), selection), selection.choices

    def _repeat(self, complete: Tree, overrides: Sequence[str], facts: Tree) -> Composition:
        """A new run from a complete primary config, which is treated as a saved one."""
        types_a_store = "tracking.uri" in map(key_of, overrides)
        saved = self._with_vetted_uri if self._is_from_a_run and not types_a_store else complete
        composition = self._built_in._run_stages(overrides, saved, facts)
        literal = [key for key in references(complete) if not (self._is_from_a_run or key.startswith("hydra."))]
        notes = [f"{key} stays text: a file with every key and no defaults list has no references." for key in literal]
        return replace(composition, notes=composition.notes + notes)

    @cached_property
    def _complete_config(self) -> Tree | None:
        """The primary config, if it has every value itself, as a run's config.yaml and `--cfg job` do."""
        if self._is_from_a_run:
            return _checked_as_saved(read_config_file(self._file))
        primary = self.library.layer(self.config_name)
        if lookup(primary.values, "hydra.searchpath"):  # Now, as its defaults list would fail without the folders.
            raise unsupported("searchpath")
        return primary.values if primary.is_complete else None

    @cached_property
    def _with_vetted_uri(self) -> Tree:
        """Cached, so that a sweep warns once about a store that is not the user's."""
        uri = self._vet_saved_uri(lookup(self._complete_config, "tracking.uri"), Path.cwd())
        return replaced(self._complete_config, "tracking.uri", uri)

    @cached_property
    def _built_in(self) -> "Composer":
        """A composer without the user's folders, where a run's config.yaml would shadow the one with the defaults."""
        return Composer()


def compose_single_run(composer: Composer, overrides: Sequence[str]) -> Composition:
    """Compose a command that is not a sweep, and refuse the Hydra keys that only a sweep can use."""
    if is_multirun(composer.hydra_node(overrides)):
        raise Refusal("hydra.mode=MULTIRUN asks for a sweep. Start it with the rlrun command, or add hydra.mode=RUN.")
    composition = composer.compose(overrides)
    return replace(composition, notes=composition.notes + check_single_run_keys(composition.hydra, overrides))


def _checked_as_saved(config: Tree) -> Tree:
    """Refuse the keys that no run saves. In a stranger's folder they could set variables or include other files."""
    for key in config.keys() & {"hydra", "defaults"}:
        raise Refusal(f"A run's config.yaml has no key `{key}`. Delete it, or move it to an experiment of your own.")
    return config


def _is_chosen(path: str, choices: dict[str, Choice]) -> bool:
    return any(path.startswith(f"{group.partition('@')[0]}/") for group in choices)


def _boolean_notes(words: dict[str, str], settings: RunSettings) -> list[str]:
    """A note for each yes or no that became a boolean where no setting declares a type, as in env.kwargs."""
    config = settings.plain() if words else {}
    return [
        f"{key}: {word} is read as {written(flag)}, as YAML has it. Write '{word}' in quotes for the text."
        for key, word in words.items()
        if is_under(key, ("env.kwargs", "env.wrappers", "callbacks")) and isinstance(flag := lookup(config, key), bool)
    ]
