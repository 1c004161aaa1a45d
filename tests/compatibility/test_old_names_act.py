"""Code that is written with a release's names does what it did: the names not only exist, but act."""

import dataclasses
import importlib

import pytest
from commands import series
from every_algorithm import CASES

from rlrun import aliases

OLD_CODE = """
import rlrun
from rlrun.algorithms.dqn import DQN
from rlrun.models.actor_critic import Actor
from rlrun.run.folder import RunFolder
from rlrun.settings.schedules import Schedule

class Old(DQN):
    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.bonus = context.dials.add("bonus", Schedule.parse("linear:1:0"))
        self.settled = 0

    def settle(self):
        super().settle()
        self.settled += 1

    def learn(self, rollout, step):
        metrics = super().learn(rollout, step)
        drawn = self.replay.transitions(draw=self.replay.draw(3), steps=1)
        self.target_q.follow(1.0)
        assert len(rollout.endings.env) == (rollout.terminated | rollout.truncated).sum()
        return metrics | {"count/drawn": len(drawn.action), "count/settled": self.settled}

class Silent(Actor):
    def draw_noise(self, rng, count):
        return 0 * super().draw_noise(rng, count)

class Watch(rlrun.Callback):
    def on_iteration(self, trainer, metrics):
        assert trainer.scoring.best is None and trainer.collector.actor.mode == "explore"
        trainer.log({"count/episodes": trainer.tally.episodes})
"""


def test_an_algorithm_and_a_callback_in_the_old_words_train(train, project):
    (project / "old.py").write_text(OLD_CODE)
    run = train(f"{CASES['dqn-discrete']} algo._target_=old.Old callbacks=[old.Watch] checkpoint.every=100")
    last = {name: series(run.run_dir, name)[320] for name in ("count/drawn", "count/settled", "count/episodes")}
    assert last == {"count/drawn": 3, "count/settled": 4, "count/episodes": run.summary["episodes"]}
    assert series(run.run_dir, "schedule/bonus")[320] == 0

    from old import Silent

    assert Silent.sample_noise is vars(Silent)["draw_noise"]


@pytest.mark.parametrize(("old", "new"), aliases.MODULES.items())
def test_a_moved_module_is_one_module_under_both_names(old, new):
    assert importlib.import_module(old) is importlib.import_module(new)


def test_old_keywords_set_the_renamed_fields():
    from rlrun.envs.base import Step
    from rlrun.rollout import Rollout

    step = Step(obs=1, reward=2, terminated=3, truncated=4, last_obs=5, episodes=6)
    assert (step.final_obs, step.last_obs, step._replace(last_obs=7).final_obs) == (5, 5, 7)
    rollout = Rollout(*range(8), endings="ended")
    assert (rollout.final_obs, dataclasses.replace(rollout, endings="again").endings) == ("ended", "again")
