"""An entry's `replay_buffer_class` and its arguments as rlrun's `replay` keys. The defaults are those of SB3 2.9."""

from typing import Any

from rlrun.zoo.entry import Entry

_CLASSES = {"ReplayBuffer": "uniform", "DictReplayBuffer": "uniform", "HerReplayBuffer": "hindsight"}


def replay_values(entry: Entry) -> dict[str, Any]:
    """The choice of `replay=hindsight` with its keys, or nothing where the algorithm's own replay will do."""
    if _CLASSES[entry.class_name("replay_buffer_class", _CLASSES, "ReplayBuffer")] != "hindsight":
        return {}
    arguments = entry.section("replay_buffer_kwargs")
    arguments.take("max_episode_length")  # It only sized the storage of SB3 1.
    if not arguments.flag("online_sampling", True):
        arguments.drop("online_sampling", False, "goals are chosen as steps are sampled")
    if arguments.flag("copy_info_dict", False):
        arguments.drop("copy_info_dict", True, "no info is stored, so compute_reward must do without")
    if (goals := arguments.number("n_sampled_goal", 4)) < 0:
        raise arguments.refusal("n_sampled_goal", goals, "must be at least 0")
    strategy = str(arguments.take("goal_selection_strategy", "future")).lower()
    return {"replay": "hindsight", "replay.strategy": strategy, "replay.share": goals / (goals + 1)}
