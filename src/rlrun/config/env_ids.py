"""Gives an env that is named by its Gymnasium id the settings, and so the preset, of the matching option or family."""

import re

from rlrun.config.library import Library, Selection
from rlrun.config.trees import Tree, merge
from rlrun.envs.atari_ids import atari_protocol
from rlrun.errors import Refusal

_COMMON = "env/_common"
# Listed here because asking Gymnasium would make every config wait for its import.
_FAMILIES = {
    "mujoco": "Ant|HalfCheetah|Hopper|Humanoid(Standup)?|Inverted(Double)?Pendulum|Pusher|Reacher|Swimmer|Walker2d",
    "mpe": r"mpe2\.\w+",
    "box2d": "BipedalWalker(Hardcore)?|LunarLander(Continuous)?",  # Not CarRacing, whose observations are images.
}
_DM_CONTROL_TASKS = (
    "AcrobotSwingup|BallInCupCatch|Cartpole(Balance|Swingup|ThreePoles|TwoPoles)|CheetahRun|Dog(Fetch|Run|Stand|Trot|Walk)"
    "|Finger(Spin|Turn)|Fish(Swim|Upright)|Hopper(Hop|Stand)|Humanoid(CMU)?(Run|Stand|Walk)|LqrLqr|PendulumSwingup"
    "|Manipulator(Bring|Insert)(Ball|Peg)|PointMass|Quadruped(Escape|Fetch|Run|Walk)|Reacher(Easy|Hard)|StackerStack"
    "|SwimmerSwimmer|Walker(Run|Stand|Walk)"
)
# Options that stand for a suite. EnvPool steps the first two, unless the id has a module in front of it.
_SUITES = {
    "dm_control": rf"({_DM_CONTROL_TASKS})(Sparse|Easy|Hard|PureState|\d+)?-v1",
    "minigrid": r"MiniGrid-.+",
    "minatar": r"MinAtar/.+",
}


def looks_like_id(option: str) -> bool:
    """Whether the value of `env=` is a Gymnasium id, such as Acrobot-v1, rather than the name of an option."""
    return any(mark in option for mark in "-/:")


def env_values(library: Library, selection: Selection, env_id: str | None) -> Tree:
    """The `env` section: the defaults of every env, then what its id implies, then the chosen file's values."""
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
        options = (library.layer(f"env/{name}").values for name in library.options("env"))
        implied = next((values for values in options if values.get("id") == env_id), _family_of(library, env_id))
    elif env_id and option == "pettingzoo":
        implied = _family_of(library, env_id)
    values = merge(merge(library.layer(_COMMON).values, implied), own)
    return values | {"name": implied.get("name", option) if option == "gym" else option}


def _family_of(library: Library, env_id: str) -> Tree:
    for option, ids in _SUITES.items():
        if re.fullmatch(ids, env_id):
            return library.layer(f"env/{option}").values
    for family, names in _FAMILIES.items():
        if re.fullmatch(rf"({names})(-v\d+)?", env_id):
            return {"family": family}
    return {}
