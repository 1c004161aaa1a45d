"""A replay that takes a share of each batch from its newest steps.

rlrun algo=dqn env=cartpole replay._target_=my_replay.RecentReplay replay.recent_share=0.25
"""

from pydantic import Field, PositiveInt

import rlrun


class RecentReplay(rlrun.UniformReplay):
    class Settings(rlrun.UniformSettings):
        recent_share: float = Field(0.5, ge=0, le=1)
        recent_steps: PositiveInt = 1000

    def sample(self, count):
        size, recent = len(self), round(count * self.settings.recent_share)
        numbers = self.rng.integers(size, size=count)  # 0 is the oldest stored step
        numbers[:recent] = self.rng.integers(max(size - self.settings.recent_steps, 0), size, size=recent)
        return self.numbered(numbers)
