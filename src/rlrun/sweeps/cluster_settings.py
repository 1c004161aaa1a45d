"""The keys of Hydra's submitit launchers: checked, and made safe to write into a batch script."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from rlrun.config.trees import Tree
from rlrun.config.validation import checked
from rlrun.errors import Refusal
from rlrun.settings.base import Count, NonNegative, PositiveCount, Settings

# The plug-in's default is never to requeue, since it cannot know that a job resumes.
DEFAULT_REQUEUES = 20
_KEYS_OF_ANY_CLUSTER = ("timeout_min", "cpus_per_task", "gpus_per_node", "mem_gb", "name", "stderr_to_stdout")
_FILE_NAME_PATTERN = re.compile(r"%\d*[%AabJjNnstux]")  # Slurm and submitit replace these in a log's path.
_REFUSED_OPTIONS = {
    "array": "rlrun makes the arrays, and array_parallelism limits them",
    "clusters": "the jobs would be out of squeue's sight; set SLURM_CLUSTERS instead",
}


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("must be one line of printable text, since it goes into the batch script")
    return text


def _sbatch_options(options: dict[str, Any]) -> dict[str, Any]:
    for name, value in options.items():
        if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
            raise ValueError(f"has the key {name!r}, which cannot be an option of sbatch")
        if name in _REFUSED_OPTIONS:
            raise ValueError(f"cannot set {name}: {_REFUSED_OPTIONS[name]}")
        _one_line(str(value))
    return options


Line = Annotated[str, AfterValidator(_one_line)]


class ClusterSettings(Settings):
    """The validated `hydra.launcher` node of a submitit launcher."""

    submitit_folder: Line | None = None
    name: Line = "rlrun"
    timeout_min: Count = 60
    nodes: Count = 1
    tasks_per_node: Count = 1
    cpus_per_task: PositiveCount | None = None
    gpus_per_node: Count | None = None
    mem_gb: NonNegative | None = None
    stderr_to_stdout: bool = False
    # The rest is Slurm's alone.
    partition: Line | None = None
    qos: Line | None = None
    comment: Line | None = None
    constraint: Line | None = None
    exclude: Line | None = None
    gres: Line | None = None
    account: Line | None = None
    cpus_per_gpu: PositiveCount | None = None
    gpus_per_task: Count | None = None
    mem_per_gpu: Line | None = None
    mem_per_cpu: Line | None = None
    signal_delay_s: Count = 120
    max_num_timeout: Count = 0
    array_parallelism: PositiveCount = 256
    additional_parameters: Annotated[dict[str, Any], AfterValidator(_sbatch_options)] = Field(default_factory=dict)
    setup: list[str] | None = None  # shell commands, as they are meant to be

    @classmethod
    def of(cls, launcher: Tree) -> "ClusterSettings":
        settings = checked(cls, {key: value for key, value in launcher.items() if value is not None}, "hydra.launcher")
        for key in ("nodes", "tasks_per_node"):
            if (count := getattr(settings, key)) != 1:
                raise Refusal(
                    f"hydra.launcher.{key}={count}: a job is one task. Raise cpus_per_task, and set processes=N."
                )
        return settings

    @property
    def cores(self) -> int | None:
        """The number of cores that a job asks for, if it asks."""
        gpus = self.gpus_per_task or self.gpus_per_node or 1
        return self.cpus_per_task or (self.cpus_per_gpu and self.cpus_per_gpu * gpus)

    def folder(self, sweep_path: Path) -> Path:
        """The folder for submitit's scripts and logs."""
        if self.submitit_folder:
            return Path(self.submitit_folder)
        if not (text := str(sweep_path)).isprintable() or "\\" in text or _FILE_NAME_PATTERN.search(text):
            raise Refusal(
                f"run_dir={text!r}: a batch script cannot name a folder with a control character, a backslash or a "
                "pattern such as %j. Choose another run_dir, or give hydra.launcher.submitit_folder."
            )
        return sweep_path / ".submitit/%j"

    def for_this_machine(self) -> dict[str, Any]:
        """The parameters of submitit's local executor."""
        return self.model_dump(include=set(_KEYS_OF_ANY_CLUSTER), exclude_none=True)

    def for_slurm(self, arrays: int) -> dict[str, Any]:
        """The parameters of submitit's Slurm executor, for each of this many arrays."""
        not_parameters = {"submitit_folder", "max_num_timeout", "nodes", "tasks_per_node"}
        values = _escaped(self.model_dump(exclude=not_parameters, exclude_none=True))
        options = {name.replace("_", "-"): value for name, value in self.additional_parameters.items()}
        if not options.keys() & {"requeue", "no-requeue"}:
            values["additional_parameters"]["requeue"] = True  # A site may forbid it to jobs that do not ask.
        values["array_parallelism"] = max(self.array_parallelism // arrays, 1)
        return {key if key in _KEYS_OF_ANY_CLUSTER else f"slurm_{key}": value for key, value in values.items()}


def _escaped(value: Any) -> Any:
    """submitit quotes as for a shell, but sbatch takes a backslash for an escape even between quotes."""
    if isinstance(value, dict):
        return {key: _escaped(child) for key, child in value.items()}
    return value.replace("\\", "\\\\") if isinstance(value, str) else value
