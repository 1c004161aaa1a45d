"""Measures what a VAE's latents know about Pong, beside those of the same encoder with random weights.

    python scripts/probe_encoder.py RUN        a run of algo=vae env=pong

A linear map from the latents to the positions in the emulator's RAM is fitted on episodes of random play, and scored
on other episodes.
"""

import argparse
from contextlib import closing

import ale_py
import numpy as np
import torch

import rlrun
from rlrun.envs import make_envs
from rlrun.models.encoder import Encoder
from rlrun.settings.env import EnvSettings

# From the annotations of Anand et al. 2019, "Unsupervised State Representation Learning in Atari".
RAM = {"own paddle": 51, "other paddle": 50, "ball x": 49, "ball y": 54}
FITTED_EPISODES, HELD_OUT_EPISODES = 8, 4
RANDOM_ENCODERS = 3


def play(settings: EnvSettings, seed: int) -> tuple[torch.Tensor, np.ndarray]:
    """An episode's observations [T, C, H, W] and positions [T, 4], at the steps where the ball is in play.

    ALE's vector env does not show its RAM, so a plain emulator plays the same episode beside it.
    """
    twin = ale_py.ALEInterface()
    twin.setFloat("repeat_action_probability", 0.0)
    twin.loadROM(ale_py.roms.get_rom_path("pong"))
    twin.reset_game()
    actions, rng = twin.getMinimalActionSet(), np.random.default_rng(seed)
    plain_start = {"noop_max": 0, "fire_reset": False, "sticky_actions": 0.0}
    images, positions = [], []
    with closing(make_envs(settings.model_copy(update=plain_start), num_envs=1, training=False)) as envs:
        envs.reset({0: seed})
        while not (step := envs.step(action := rng.integers(len(actions), size=1))).episodes:
            if sum(twin.act(actions[action[0]]) for _ in range(settings.frame_skip)) != step.reward[0]:
                raise SystemExit("The two emulators are not playing the same episode.")
            if (ram := twin.getRAM())[RAM["ball y"]]:
                images.append(step.obs["image"][0].copy())
                positions.append(ram[list(RAM.values())])
    return torch.from_numpy(np.stack(images)), np.array(positions, float)


@torch.no_grad()
def probe(encoder: Encoder, episodes: list[tuple[torch.Tensor, np.ndarray]]) -> np.ndarray:
    """R squared of each position on the held-out episodes."""

    def table(some: list[tuple[torch.Tensor, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        latents = torch.cat([encoder(batch) for images, _ in some for batch in images.split(256)]).double().numpy()
        return np.c_[latents, np.ones(len(latents))], np.concatenate([positions for _, positions in some])

    weights = np.linalg.lstsq(*table(episodes[:FITTED_EPISODES]))[0]
    latents, positions = table(episodes[FITTED_EPISODES:])
    return 1 - np.square(latents @ weights - positions).mean(0) / positions.var(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    source = rlrun.load(parser.parse_args().run, "best")
    if source.settings.algo.name != "vae" or source.settings.env.label != "pong":
        parser.error("name a run of algo=vae env=pong")
    torch.set_num_threads(1)
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    vae = source.network.cpu()
    episodes = [play(source.settings.env, seed) for seed in range(FITTED_EPISODES + HELD_OUT_EPISODES)]
    rows = {"the VAE's": probe(vae.encoder_for_agents(normalize=False), episodes)}
    torch.manual_seed(0)
    untrained = [probe(Encoder(vae.inputs, vae.architecture), episodes) for _ in range(RANDOM_ENCODERS)]
    rows[f"random weights, mean of {RANDOM_ENCODERS}"] = np.mean(untrained, 0)
    print(f"| encoder | {' | '.join(RAM)} |\n{'|---' * (1 + len(RAM))}|")
    for name, scores in rows.items():
        print(f"| {name} | {' | '.join(f'{score:.2f}' for score in scores)} |")


if __name__ == "__main__":
    main()
