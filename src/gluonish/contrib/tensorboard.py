"""A Module's metrics, written for TensorBoard."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import missing_extra
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import versioned

__all__ = ["LogMetricsCallback"]


@versioned
class LogMetricsCallback:
    """A ``batch_end_callback`` or ``eval_end_callback`` that writes each metric against the epoch.

    Args:
        logging_dir: the folder to give TensorBoard.
        prefix: goes before each metric's name, with a hyphen.
    """

    def __init__(self, logging_dir: PathLike, prefix: str | None = None) -> None:
        try:
            from tensorboardX import SummaryWriter
        except ImportError:
            raise missing_extra("LogMetricsCallback", "tensorboardX", "tensorboard") from None
        self.prefix = prefix
        # An absolute path, since the writer takes "s3://..." for a bucket.
        folder = os.fspath(Path(logging_dir).expanduser().absolute())
        # The suffix keeps two callbacks that are made in one second from sharing a file.
        self.summary_writer = SummaryWriter(folder, filename_suffix=f".{os.getpid()}.{id(self)}")

    def __call__(self, param: Any) -> None:
        if param.eval_metric is None:
            return
        for name, value in param.eval_metric.get_name_value():
            tag = name if self.prefix is None else f"{self.prefix}-{name}"
            self.summary_writer.add_scalar(tag, value, global_step=param.epoch)
