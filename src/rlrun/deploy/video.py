"""Frames to an mp4 or a gif, through ffmpeg."""

import itertools
import math
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from rlrun.deploy.output import whole_file
from rlrun.errors import RunFailure

# By suffix: ffmpeg's filters, and its options for the file.
FORMATS = {
    # Browsers play H.264 only as yuv420p, which needs even sides.
    ".mp4": (
        "pad=ceil(iw/2)*2:ceil(ih/2)*2",
        "-c:v libx264 -preset veryfast -pix_fmt yuv420p -movflags +faststart -f mp4",
    ),
    # A palette for each frame, as one for them all would keep them all in memory.
    ".gif": ("split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none", "-f gif"),
}
_MOST_FRAMES_A_SECOND = 50  # Browsers slow a quicker gif down.
_SMALLEST_SIDE = 200  # A smaller picture is enlarged by a whole factor.


def write_video(path: Path, frames: Iterable[np.ndarray], frames_a_second: float) -> None:
    """Encode frames, each uint8 [H, W, 3] and all of one size, to `path` as they come."""
    from imageio_ffmpeg import get_ffmpeg_exe

    frames = iter(frames)
    first = next(frames)
    with whole_file(path) as partial, tempfile.TemporaryFile() as complaints:
        command = [get_ffmpeg_exe(), *_arguments(path.suffix.lower(), first.shape, frames_a_second), f"file:{partial}"]
        # ffmpeg closes the pipe only when it fails, and its exit status says so.
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=complaints) as ffmpeg:
            assert ffmpeg.stdin
            for frame in itertools.chain([first], frames):
                if frame.shape != first.shape:
                    raise RunFailure(f"The env's pictures changed in shape, from {first.shape} to {frame.shape}.")
                ffmpeg.stdin.write(frame.tobytes())
        if ffmpeg.wait():
            complaints.seek(0)
            raise RunFailure(f"ffmpeg could not write {path}: {complaints.read().decode(errors='replace').strip()}")


def _arguments(suffix: str, shape: tuple[int, ...], frames_a_second: float) -> list[str]:
    height, width, _ = shape
    zoom = math.ceil(_SMALLEST_SIDE / max(height, width))
    filters, options = FORMATS[suffix]
    filters = f"scale=iw*{zoom}:ih*{zoom}:flags=neighbor,{filters}"
    if frames_a_second > _MOST_FRAMES_A_SECOND:
        filters = f"fps={_MOST_FRAMES_A_SECOND}:eof_action=pass,{filters}"
    source = f"-f rawvideo -pix_fmt rgb24 -video_size {width}x{height} -framerate {frames_a_second} -i -"
    return f"-loglevel error -y {source} -vf {filters} {options}".split()
