"""What a run shows first in MLflow: its score, its learning curve, its warnings and how to repeat it."""

import shlex
from typing import Any

from rlrun.passed import names_in
from rlrun.storage.folder import RunFolder, scored_by, warnings_in
from rlrun.tracking.markup import block, figure, text
from rlrun.tracking.names import valid_key
from rlrun.tracking.pages import RunPages
from rlrun.tracking.result_page import Result

CURVE = "learning_curve.png"
_FILMS = {"video.mp4": "Video", "videos": "Videos along the way"}


def result_of_run(folder: RunFolder, config: dict[str, Any], summary: dict[str, Any], pages: RunPages) -> Result:
    """The result of the run in `folder`, as far as it has come."""
    error = "\n".join(str(summary.get("error") or "").splitlines()[-3:])  # A traceback ends with its cause.
    films = {
        label: pages.tab(f"artifacts/{name}") for name, label in _FILMS.items() if (folder.artifacts / name).exists()
    }
    return Result(
        before=[block("p", _outcome(summary)), block("pre", text(error))],
        picture=CURVE,
        after=[
            *map(_warning, warnings_in(summary)),
            block("p", _how_to_repeat(folder, config)),
        ],
        links={"Interactive curve": pages.chart(valid_key(str(scored_by(summary).metric)))} | films,
    )


def _how_to_repeat(folder: RunFolder, config: dict[str, Any]) -> str:
    if objects := names_in(config):
        return f"Repeat it from the Python code that passed it {block('code', text(', '.join(objects.values())))}."
    anew = ["run_dir=null", *["resume=never"] * (config.get("resume") == "auto")]
    command = shlex.join(["rlrun", "--config-path", str(folder.path.resolve()), *anew])
    return f"Repeat it with: {block('code', text(command, 2000))}"


def _warning(warning: dict[str, Any]) -> str:
    return block("blockquote", f"<b>Warning at step {figure(warning.get('step'))}:</b> {text(warning['message'])}")


def _outcome(summary: dict[str, Any]) -> str:
    if summary["status"] == "running":
        return "<b>Training.</b> The curve is drawn every 30 seconds, and the score comes at the end."
    steps, score = summary.get("failed_at_step", summary.get("steps")), scored_by(summary)
    ending = summary["status"].capitalize() + (f" at step {steps:,}" if isinstance(steps, int) else "")
    if summary.get(score.key) is None:
        return f"<b>{ending},</b> with no score."
    spread = f" ± {figure(std)}" if (std := summary.get(f"{score.key}_std")) is not None else ""
    returns = summary.get("eval_returns")
    episodes = f" over {len(returns)} episodes" if isinstance(returns, list) and len(returns) > 1 else ""
    return f"<b>Score: {figure(summary[score.key])}{spread}</b>, {text(score.description, 200)}{episodes}. {ending}."
