"""An env named by its Gymnasium id gets the settings, and so the preset, of the option for that id or of its family."""

import re

from rlrun.config.library import Library, Selection
from rlrun.config.trees import Tree, merge
from rlrun.envs.atari_ids import atari_protocol
from rlrun.errors import Refusal

_COMMON = "env/_common"
# Listed here because asking Gymnasium would make every config wait for its import.
_FAMILIES = {
    "mujoco": "Ant|HalfCheetah|Hopper|Humanoid(Standup)?|Inverted(Double)?Pendulum|Pusher|Reacher|Swimmer|Walker2d",
    "box2d": "BipedalWalker(Hardcore)?|LunarLander(Continuous)?",  # Not CarRacing, which is played from pixels.
}


def looks_like_id(option: str) -> bool:
    return any(mark in option for mark in "-/:")


def env_values(library: Library, selection: Selection, env_id: str | None) -> Tree:
    """The chosen env file's values, over what its id implies, over the defaults of every env."""
    layers = [layer for layer in selection.without("experiment").layers if layer.path != _COMMON]
    own = Selection(selection.choices, layers).merged().get("env", {})
    option = selection.choices["env"]
    implied: Tree = {}
    if protocol := atari_protocol(env_id or ""):
        if own.get("game") not in (None, protocol["game"]):
            raise Refusal(f"env.id={env_id} is another game than env={option}. Write env={env_id} instead.")
        implied = library.layer("env/atari").values | {"name": protocol["game"]}
        if own.get("family") == "atari":
            own = own | protocol
        implied |= protocol
    elif env_id and option == "gym":
        twins = (library.layer(f"env/{name}").values for name in library.options("env"))
        implied = next((twin for twin in twins if twin.get("id") == env_id), _family_of(env_id))
    values = merge(merge(library.layer(_COMMON).values, implied), own)
    return values | {"name": implied.get("name", option) if option == "gym" else option}


def _family_of(env_id: str) -> Tree:
    for family, names in _FAMILIES.items():
        if re.fullmatch(rf"({names})(-v\d+)?", env_id):
            return {"family": family}
    return {}
