"""PPO that logs how long it learns from each rollout, for bench_images.py."""

import time

import rlrun


class TimedPPO(rlrun.PPO):
    def learn(self, rollout, step):
        started = time.perf_counter()
        super().learn(rollout, step)
        self.meter.record("perf", learning_seconds=time.perf_counter() - started)
