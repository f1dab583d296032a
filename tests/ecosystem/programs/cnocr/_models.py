"""Where CnOCR's models lie, and small pictures for them."""

from pathlib import Path

import numpy as np
from cnocr.consts import AVAILABLE_MODELS, MODEL_VERSION
from cnocr.hyperparams.cn_hyperparams import CnHyperparams

ROOT = "models"
NAMES = ["conv-lite-fc", "densenet-lite-fc", "densenet-lite-s-gru"]


def checkpoint(name):
    """The prefix and the epoch under which ``CnOcr`` looks for a model."""
    folder = Path(ROOT, MODEL_VERSION, name)
    return str(folder / f"cnocr-v{MODEL_VERSION}-{name}"), AVAILABLE_MODELS[name][0]


def settings():
    """The library's own, but for the size of a batch, the epochs and the random dropout."""
    result = CnHyperparams()
    result._batch_size, result._num_epoch, result._drop_out = 16, 1, 0
    return result


def page(rng, lines, width):
    """A white page with lines of black blots."""
    picture = np.full((48 * lines, width, 3), 255, np.uint8)
    for top in range(8, len(picture), 48):
        blots = rng.integers(0, 2, (8, width // 4, 1)) * 255
        picture[top : top + 32] = blots.repeat(4, 0).repeat(4, 1)
    return picture
