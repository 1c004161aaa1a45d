import shutil

import pytest
from every_algorithm import quick

import rlrun


@pytest.fixture(scope="session")
def _small_vae(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vae") / "run"
    overrides = f"{quick('vae', 'discrete')} algo.latent_size=4 tracking.uri=none eval.every=0 eval.episodes=1"
    return rlrun.train([*overrides.split(), f"run_dir={folder}"], quiet=True).run_dir


@pytest.fixture
def source(_small_vae, project):
    """A briefly trained VAE of the dot at 6x6 pixels, in the folder `vae`."""
    return shutil.copytree(_small_vae, project / "vae")
