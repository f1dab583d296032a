"""The handler that keeps a folder of checkpoints."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.contrib.estimator import _resume
from gluonish.gluon.contrib.estimator._events import (
    BatchEnd,
    EpochEnd,
    TrainBegin,
    checked_count,
    is_due,
)
from gluonish.gluon.contrib.estimator.utils import _direction, _monitored, _worst

# A checkpoint counts once its ``.resume`` file exists, so that is written last and removed first.
_SUFFIXES = (".resume", ".params", ".states")
_PICKLE = b"\x80"


class CheckpointHandler(TrainBegin, BatchEnd, EpochEnd):
    """Saves the run as it goes, and can resume it.

    A checkpoint is three files named ``{model_prefix}-epoch{E}batch{B}``: ``.params`` for
    ``load_parameters``, ``.states`` for ``Trainer.load_states``, and ``.resume``. A hybridized
    network's graph is written once, as ``{model_prefix}-symbol.json``.

    Args:
        model_dir: the folder, which is made if need be.
        model_prefix: the start of the files' names.
        monitor, mode: the metric by which ``save_best`` judges, as for ``EarlyStoppingHandler``.
        verbose: log each file that is saved, if above 0.
        save_best: also keep the best checkpoint as ``{model_prefix}-best.params`` and ``.states``.
        epoch_period, batch_period: how many epochs or batches lie between checkpoints; None is never.
        max_checkpoints: how many of the latest to keep; all if None.
        resume_from_checkpoint: go on from the latest checkpoint in ``model_dir``, if there is one.
            MXNet may have written it.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> import os
        >>> handler = estimator.CheckpointHandler("run", max_checkpoints=1)
        >>> fitter.fit(data, epochs=2, event_handlers=[handler])
        >>> sorted(os.listdir("run"))
        ['model-epoch1batch4.params', 'model-epoch1batch4.resume', 'model-epoch1batch4.states']
    """

    _counters = ("current_batch", "current_epoch", "best", "saved_checkpoints")
    _has_saved_graph = False

    def __init__(
        self,
        model_dir: PathLike,
        model_prefix: str = "model",
        monitor: Any = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int | None = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        if os.path.dirname(model_prefix):
            raise MXNetValueError(
                "model_prefix has a folder in it.",
                got=repr(model_prefix),
                fix="move that to model_dir",
            )
        self.model_dir, self.model_prefix = model_dir, model_prefix
        self.monitor, self.verbose, self.save_best = monitor, verbose, save_best
        self.monitor_op: Any = _direction(monitor, mode) if save_best else None
        self.epoch_period = checked_count("epoch_period", epoch_period)
        self.batch_period = checked_count("batch_period", batch_period)
        self.max_checkpoints = checked_count("max_checkpoints", max_checkpoints, 1)
        self.resume_from_checkpoint = resume_from_checkpoint
        self.saved_checkpoints: list[str] = []
        self._start()

    @property
    def _folder(self) -> Path:
        return Path(self.model_dir).expanduser()

    def _start(self) -> None:
        self.current_batch = self.current_epoch = 0
        self._has_saved_graph = False
        self.best = _worst(self.monitor_op)
        self._folder.mkdir(parents=True, exist_ok=True)

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._start()
        if self.resume_from_checkpoint:
            self._find_resumable(estimator)
        elif others := [x for x in self._stems(".resume") if x not in self.saved_checkpoints]:
            estimator.logger.warning(
                "%s holds checkpoints of an earlier run, up to %s. This run starts afresh and will "
                "mix its own with them; pass resume_from_checkpoint=True, or another model_prefix.",
                self._folder,
                others[-1],
            )

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if is_due(self.current_batch + 1, self.batch_period):
            self._save(estimator)
        self.current_batch += 1

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if is_due(self.current_epoch + 1, self.epoch_period):
            self._save(estimator)
        self.current_epoch += 1

    def _save(self, estimator: Any) -> None:
        stem = f"{self.model_prefix}-epoch{self.current_epoch}batch{self.current_batch}"
        self._save_weights(estimator, stem)
        if not self._has_saved_graph:
            self._save_graph(estimator)
        self.saved_checkpoints = [*(x for x in self.saved_checkpoints if x != stem), stem]
        if self.save_best and self._has_improved():
            self._save_weights(estimator, f"{self.model_prefix}-best")
        if estimator._run is None:  # a loop of the user's own, whose position we cannot know
            self._prune()
        else:
            path = self._folder / f"{stem}.resume"
            save = functools.partial(_resume.save, estimator._run, path)
            estimator._run.afterwards += [save, self._prune]

    def _save_graph(self, estimator: Any) -> None:
        net, self._has_saved_graph = estimator.net, True
        if not isinstance(net, HybridBlock) or net._traces.last_call is None:
            return
        path = self._folder / f"{self.model_prefix}-symbol.json"
        try:
            net.export(None)[0].save(path)
        except MXNetError as error:  # a checkpoint is whole without it
            estimator.logger.warning("%s is not written: %s", path, error)

    def _has_improved(self) -> bool:
        value = _monitored(self.monitor)
        if improved := bool(self.monitor_op(value, self.best)):
            self.best = value
        return improved

    def _save_weights(self, estimator: Any, stem: str) -> None:
        estimator.net.save_parameters(self._folder / f"{stem}.params")
        estimator.trainer.save_states(self._folder / f"{stem}.states")
        if self.verbose > 0:
            estimator.logger.info("[Epoch %d] Saved %s", self.current_epoch, self._folder / stem)

    def _prune(self) -> None:
        while self.max_checkpoints and len(self.saved_checkpoints) > self.max_checkpoints:
            stem = self.saved_checkpoints.pop(0)
            if self._place(stem):  # the list may have come from a file
                for suffix in _SUFFIXES:
                    (self._folder / f"{stem}{suffix}").unlink(missing_ok=True)

    def _place(self, stem: str) -> tuple[int, ...]:
        """The epoch and the batch in the name of one of our checkpoints; empty for another name."""
        match = re.fullmatch(rf"{re.escape(self.model_prefix)}-epoch(\d+)batch(\d+)", stem)
        return tuple(map(int, match.groups())) if match else ()

    def _stems(self, suffix: str) -> list[str]:
        stems = (path.stem for path in self._folder.iterdir() if path.suffix == suffix)
        return sorted(filter(self._place, stems), key=self._place)

    def _find_resumable(self, estimator: Any) -> None:
        if stems := self._stems(".resume"):
            estimator._run.resumed_from = self._folder / f"{stems[-1]}.resume"
            estimator._run.afterwards.append(self._prune)
            estimator.logger.info("Resuming from %s", estimator._run.resumed_from)
            return
        stems = self._stems(".states")
        if stems and _is_pickle(self._folder / f"{stems[-1]}.states"):
            self._resume_mxnets(estimator, stems[-1])
        elif len(stems) > 1:  # one pair alone is a first checkpoint that was cut short
            raise MXNetValueError(
                f"cannot resume from {str(self._folder)!r}.",
                expected=f"{stems[-1]}.resume",
                got="checkpoints without one",
                fix=f"call net.load_parameters on {stems[-1]}.params, and train on under another "
                "model_prefix",
            )

    def _resume_mxnets(self, estimator: Any, stem: str) -> None:
        """MXNet keeps only the parameters and the optimizer, and goes on with the next epoch."""
        estimator.net.load_parameters(self._folder / f"{stem}.params", device=estimator.device)
        estimator.trainer.load_states(self._folder / f"{stem}.states")
        epoch, batch = self._place(stem)
        position = estimator._run.position
        position.epoch = self.current_epoch = epoch + 1
        # Within an epoch, the name has the batch's index and not the count.
        position.batch = self.current_batch = batch + is_due(batch + 1, self.batch_period)
        estimator.logger.info("Resuming from MXNet's %s", self._folder / stem)


def _is_pickle(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(1) == _PICKLE
