"""The benchmark's figures on convolutional models, which compare rlrun with itself."""

import statistics
import tempfile

from bench_timing import RLRUN, Timing, median_speed, metrics_of, print_header, print_row, ratios, take_turns, watch
from bench_workloads import WORKLOADS

# IMPALA's torso is so much slower that it needs short rollouts to be timed by.
IMPALA = "model=impala algo.rollout_steps=16 algo.batch_size=128"
PPO, DQN = WORKLOADS["ppo_breakout"].timed, WORKLOADS["dqn_breakout"].timed
MODELS = {
    "PPO, Nature CNN, Seaquest": f"{PPO} env.game=seaquest",
    "PPO, Nature CNN, Enduro": f"{PPO} env.game=enduro",
    "DQN, Nature CNN, Enduro": f"{DQN} env.game=enduro",
    "PQN, Nature CNN with layer norm, Enduro": "algo=pqn env=atari env.game=enduro env.num_envs=8 "
    "algo.rollout_steps=32 algo.batch_size=256 log.every=128",
    "PPO, IMPALA, Enduro": f"{PPO} {IMPALA} env.game=enduro",
    "PPO, `model=auto`, MiniGrid-Empty-5x5": "algo=ppo env=minigrid env.id=MiniGrid-Empty-5x5-v0 log.every=128",
}
UPDATES = {
    "Nature CNN, Breakout": PPO,
    "Nature CNN, Enduro": f"{PPO} env.game=enduro",
    "IMPALA, Enduro": f"{PPO} {IMPALA} env.game=enduro",
}
TIMED_ROLLOUTS = 5


def convolutions(rounds: int, seconds: float) -> None:
    """The fast path against plain PyTorch, mostly on Enduro, whose busy frames have few equal patches."""
    print_header("algorithm, model and env", "steps/s", "with `fast=false`", "speed-up")
    for label, overrides in MODELS.items():
        fast, plain = take_turns([overrides, f"{overrides} fast=false"], rounds, seconds)
        print_row(label, median_speed(fast), median_speed(plain), ratios(fast, plain))


def bfloat16(rounds: int) -> None:
    """PPO's updates alone, in the agent steps that they learn from in a second."""
    print_header("model and env", "float32, steps/s", "bfloat16, steps/s", "speed-up")
    for label, overrides in UPDATES.items():
        pairs = [
            [time_learning(f"{overrides} precision={each}") for each in ("float32", "bf16")] for _ in range(rounds)
        ]
        full, half = map(list, zip(*pairs, strict=True))
        print_row(label, median_speed(full), median_speed(half), ratios(half, full))


def time_learning(overrides: str) -> Timing:
    steps = 128 if IMPALA in overrides else 1024  # in a rollout
    stopwatch = f"algo._target_=bench_stopwatch.TimedPPO steps={(1 + TIMED_ROLLOUTS) * steps} tracking.uri=none"
    rows, watched = metrics_of(f"{overrides} {stopwatch}")
    return Timing(steps / statistics.median(row["perf/learning_seconds"] for row in rows[1:]), watched.peak_bytes)


def frozen_encoder(rounds: int, seconds: float) -> None:
    """PPO on Atari's pixels and on their latents. The VAE barely trains, as its weights do not change the time."""
    print_header("env", "on pixels, steps/s", "on a frozen encoder, steps/s", "speed-up")
    with tempfile.TemporaryDirectory() as folder:
        vae = "algo=vae env=pong steps=1100 eval.episodes=0 tracking.uri=none run_dir=vae"
        watch([RLRUN, *vae.split()], folder)
        for game in ("pong", "ms_pacman"):
            on_pixels = f"{PPO} env.game={game}"
            on_latents = f"{on_pixels} model=encoder model.source={folder}/vae"
            pixels, latents = take_turns([on_pixels, on_latents], rounds, seconds)
            print_row(game, median_speed(pixels), median_speed(latents), ratios(latents, pixels))
