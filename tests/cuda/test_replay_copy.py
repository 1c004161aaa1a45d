import numpy as np
import pytest
import torch
from replay_bench import Bench

from rlrun.kernels.trees import map_tensors


@pytest.mark.parametrize(
    "env", ["NumberedFrames-v0 env.frame_stack=4", "Lives-v0 env.life_loss=true env.frame_stack=2", "Counter-v0"]
)
def test_a_gpu_gathers_the_batches_that_the_cpu_reads(gpu, env):
    bench = Bench(f"env=tiny_envs:{env} env.num_envs=2 replay.capacity=24", window=3)
    on_gpu = bench.new_replay(gpu)
    for length in (4, 1, 1, 7, 30, 2, 5):  # past the wrap, and past the whole ring at once
        if length == 2:
            bench.collector.reset()  # which cuts the stored episodes short
        rollout, _ = bench.collector.collect(length)
        for replay in (bench.replay, on_gpu):
            replay.add(rollout.to(replay.device))
        sample = on_gpu.numbered(np.arange(len(on_gpu)))
        expected, found = (
            (*replay.transitions(sample, 3), replay.windows(sample).obs) for replay in (bench.replay, on_gpu)
        )
        torch.testing.assert_close(map_tensors(torch.Tensor.cpu, found), expected, atol=0, rtol=0)
