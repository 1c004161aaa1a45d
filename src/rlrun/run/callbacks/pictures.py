"""Saves the pictures of each evaluation among the run's artifacts."""

import io

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from rlrun.files import write_atomically
from rlrun.storage.folder import RunFolder
from rlrun.training.callbacks import Callback
from rlrun.training.evaluation import EvaluationResult
from rlrun.training.trainer import Trainer

_LEAST_SIDE, _GAP, _LABEL_WIDTH = 80, 4, 64  # in pixels


class Pictures(Callback):
    """Writes each image grid of an evaluation's result to artifacts/NAME/step-N.png."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder

    def on_evaluation(self, trainer: Trainer, evaluation: EvaluationResult) -> None:
        for name, rows in evaluation.pictures().items():
            path = self.folder.artifacts / name / f"step-{trainer.step:012d}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            grid(rows).save(png := io.BytesIO(), "png")
            write_atomically(path, png.getvalue())


def grid(rows: dict[str, Tensor]) -> Image.Image:
    """Lay out rows of images [N, C, H, W], with values from 0 to 1, each beside its label."""
    count, _, height, width = next(iter(rows.values())).shape
    zoom = -(-_LEAST_SIDE // max(height, width))
    across, down = zoom * width + _GAP, zoom * height + _GAP
    page = Image.new("RGB", (_LABEL_WIDTH + count * across, len(rows) * down + _GAP), "white")
    for row, (name, pictures) in enumerate(rows.items()):
        ImageDraw.Draw(page).text((_GAP, (row + 0.5) * down), name, "black", anchor="lm")
        for column, picture in enumerate(pictures):
            enlarged = _as_image(picture).resize((zoom * width, zoom * height), Image.Resampling.NEAREST)
            page.paste(enlarged, (_LABEL_WIDTH + column * across, _GAP + row * down))
    return page


def _as_image(picture: Tensor) -> Image.Image:
    """Three channels are colours; any other number is averaged to grey."""
    values = picture.permute(1, 2, 0) if len(picture) == 3 else picture.mean(0)
    return Image.fromarray((255 * values.nan_to_num().clamp(0, 1)).round().cpu().numpy().astype(np.uint8))
