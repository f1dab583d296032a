"""What is done with one batch."""

from __future__ import annotations

from typing import Any

from gluonish import autograd
from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.pickling import versioned
from gluonish.gluon.utils import split_and_load

__all__ = ["BatchProcessor"]

_Results = tuple[list[Any], list[Any], list[Any], list[Any]]


@versioned
class BatchProcessor:
    """Runs the network and the loss on a batch of ``(data, label)``. Subclass it for other batches.

    Both methods return the data, labels, predictions and losses: lists with an entry per device.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> class Unlabelled(estimator.BatchProcessor):
        ...     def fit_batch(self, estimator, batch, batch_axis=0):
        ...         return super().fit_batch(estimator, (batch[0], batch[0][:, 0]), batch_axis)
        >>> fitter.batch_processor = Unlabelled()
        >>> fitter.fit(data, epochs=1)
        >>> fitter.trainer.optimizer.num_update
        2
    """

    def fit_batch(self, estimator: Any, train_batch: Any, batch_axis: int = 0) -> _Results:
        """The forward and the backward pass. ``GradientUpdateHandler`` then takes the step."""
        data, label = self._get_data_and_label(train_batch, estimator.device, batch_axis)
        with autograd.record():
            pred = [estimator.net(x) for x in data]
            loss = [estimator.loss(*pair) for pair in zip(pred, label, strict=True)]
        for part in loss:
            part.backward()
        return data, label, pred, loss

    def evaluate_batch(self, estimator: Any, val_batch: Any, batch_axis: int = 0) -> _Results:
        """The forward pass of ``val_net`` and ``val_loss``."""
        data, label = self._get_data_and_label(val_batch, estimator.device, batch_axis)
        pred = [estimator.val_net(x) for x in data]
        loss = [estimator.val_loss(*pair) for pair in zip(pred, label, strict=True)]
        return data, label, pred, loss

    def _get_data_and_label(
        self, batch: Any, device: Any, batch_axis: int = 0
    ) -> tuple[list[Any], list[Any]]:
        if not isinstance(batch, list | tuple) or len(batch) < 2:
            size = f" of length {len(batch)}" if isinstance(batch, list | tuple) else ""
            raise MXNetValueError(
                "the Estimator cannot take this batch apart.",
                expected="(data, label)",
                got=type(batch).__name__ + size,
                fix="pass DataLoader(ArrayDataset(x, y), batch_size), or a batch_processor= of your own",
            )
        return (  # a last batch seldom divides evenly
            split_and_load(batch[0], device, batch_axis, even_split=False),
            split_and_load(batch[1], device, batch_axis, even_split=False),
        )
