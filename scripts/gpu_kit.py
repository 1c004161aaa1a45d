"""Packs rlrun's CUDA tests and benchmark for a GPU machine that has no network, and runs them there.

    python scripts/gpu_kit.py             pack them in gpu-kit/; copy that, and run `python3 gpu-kit/run.py`
    python scripts/gpu_kit.py --ssh HOST  pack them, send them to a temporary folder of HOST, and run them

The machine needs Linux on x86-64, and Python 3.12 with PyTorch, NumPy, SciPy, pandas, Matplotlib, OpenCV, safetensors,
psutil, rich and pytest. The kit has wheels of everything else that they need, and installs nothing outside its folder.
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
KIT = ROOT / "gpu-kit"
# The later file decides. CI tests its versions on Python 3.12, and its MuJoCo is small.
PINS = (ROOT / "requirements/peers.txt", ROOT / "requirements/lowest.txt")
PACKAGES = (
    *("ale-py", "gymnasium", "farama-notifications", "cloudpickle", "pygame-ce"),
    *("mujoco", "absl-py", "etils", "glfw", "pyopengl", "imageio", "zipp"),
    *("hydra-core", "omegaconf", "pyyaml", "pydantic", "pydantic-core", "annotated-types", "tzdata"),
    *("minari", "h5py", "hypothesis", "sortedcontainers", "pytest-xdist", "execnet", "stable-baselines3"),
)
PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64")
REMOTE_COMMAND = 'cd "$(mktemp -d)" && trap \'rm -rf "$PWD"\' EXIT && tar xf - && python3 gpu-kit/run.py'


def pack() -> None:
    pins = dict(re.findall(r"^(\S+)==(\S+)", "\n".join(file.read_text() for file in PINS), re.MULTILINE))
    shutil.rmtree(KIT, ignore_errors=True)
    pip, wheels = [sys.executable, "-m", "pip", "--quiet"], KIT / "wheels"
    target = ["--python-version=3.12", "--only-binary=:all:", *(f"--platform={name}" for name in PLATFORMS)]
    wanted = [f"{name}=={pins[name]}" for name in PACKAGES]
    subprocess.run([*pip, "download", "--no-deps", *target, "--dest", wheels, *wanted], check=True)
    antlr = f"antlr4-python3-runtime=={pins['antlr4-python3-runtime']}"  # It is published only as source.
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", wheels, antlr, ROOT], check=True)

    shutil.copytree(ROOT / "tests/cuda", KIT / "tests/cuda", ignore=shutil.ignore_patterns("__pycache__"))
    for helper in (ROOT / "tests").glob("*.py"):
        if not helper.name.startswith("test_"):
            shutil.copy(helper, KIT / "tests")
    for file in ("pyproject.toml", *(f"scripts/bench_{name}.py" for name in ("gpu", "peer", "timing", "workloads"))):
        shutil.copy(ROOT / file, KIT)
    shutil.copy(ROOT / "scripts/gpu_kit_run.py", KIT / "run.py")
    size = sum(file.stat().st_size for file in KIT.rglob("*") if file.is_file())
    print(f"{KIT} has {size / 2**20:.0f} MiB.", flush=True)


def run_through_ssh(host: str) -> int:
    archive = subprocess.check_output(["tar", "cf", "-", KIT.name], cwd=ROOT)
    return subprocess.run(["ssh", "--", host, REMOTE_COMMAND], input=archive, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ssh", metavar="HOST", help="the machine to run them on")
    host = parser.parse_args().ssh
    pack()
    return run_through_ssh(host) if host else 0


if __name__ == "__main__":
    sys.exit(main())
