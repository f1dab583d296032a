"""The metrics of each epoch, and their plot."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gluonish._core.base.errors import MXNetValueError, check_choice, missing_extra
from gluonish._core.base.files import PathLike, atomic_write
from gluonish._core.base.pickling import versioned
from gluonish.gluon.contrib.estimator._events import EpochEnd
from gluonish.gluon.contrib.estimator.utils import _numbers, _without_phase

_PANELS_IN_A_ROW = 3


@versioned
class History(Mapping[str, list[float]]):
    """Each metric's value at the end of each epoch, by the metric's name.

    A validation metric is NaN in an epoch without validation.

    Examples:
        With the ``fitter`` and the ``data`` of the example of ``Estimator``:

        >>> fitter.fit(data, epochs=3)
        >>> {name: len(values) for name, values in fitter.history.items()}
        {'training L2Loss': 3}
    """

    def __init__(self) -> None:
        self._rows: list[dict[str, float]] = []

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for row in self._rows for name in row))

    def __len__(self) -> int:
        return len(set(iter(self)))

    def __getitem__(self, name: str) -> list[float]:
        if not any(name in row for row in self._rows):
            raise KeyError(f"{name!r} is not among {list(self)}")
        return [row.get(name, math.nan) for row in self._rows]

    def __repr__(self) -> str:
        return f"History({dict(self)})"

    def plot(self, filename: PathLike | None = None) -> Any:
        """Draw a panel for each metric, with training and validation together; return the figure.

        With a ``filename`` the picture is saved there. Without, the figure is pyplot's: a notebook
        shows it, and a script calls ``plt.show()``.
        """
        if not self:
            raise MXNetValueError("the history is empty.", fix="call fit() first")
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise missing_extra("History.plot", "matplotlib", "plot") from None
        if filename is None:
            from matplotlib import pyplot

            return self._draw(pyplot.figure(layout="constrained"))
        figure = self._draw(Figure(layout="constrained"))
        kind = Path(filename).suffix[1:].lower() or "png"
        check_choice("picture format", kind, figure.canvas.get_supported_filetypes())
        with atomic_write(filename) as file:
            figure.savefig(file, format=kind)
        return figure

    def _repr_png_(self) -> bytes | None:
        try:
            from matplotlib.figure import Figure
        except ImportError:
            return None
        if not self:
            return None
        picture = io.BytesIO()
        self._draw(Figure(layout="constrained")).savefig(picture, format="png")
        return picture.getvalue()

    def _draw(self, figure: Any) -> Any:
        panels: dict[str, list[str]] = {}
        for name in self:
            panels.setdefault(_without_phase(name), []).append(name)
        columns = min(len(panels), _PANELS_IN_A_ROW)
        rows = math.ceil(len(panels) / columns)
        figure.set_size_inches(4.5 * columns, 3.2 * rows)
        for number, (title, names) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, number)
            for name in names:
                epochs = [i for i, row in enumerate(self._rows) if name in row]
                label = "validation" if name.startswith("validation ") else "training"
                axes.plot(epochs, [self._rows[i][name] for i in epochs], marker=".", label=label)
            axes.set_title(title, parse_math=False)
            axes.set_xlabel("epoch")
            axes.locator_params(axis="x", integer=True)
            axes.legend()
        return figure


def epoch_metrics(estimator: Any) -> list[Any]:
    """The metrics that have been measured in the current epoch."""
    validated = estimator._run.position.validated
    return [*estimator.train_metrics, *(estimator.val_metrics if validated else ())]


class HistoryHandler(EpochEnd):
    """Adds each epoch to a history: after the validation, and before the user's handlers."""

    priority = -500
    _saved_as = "Historian"  # its key in resume files

    def __init__(self, history: History) -> None:
        self._rows = history._rows

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        row: dict[str, float] = {}
        for name, value in _numbers(epoch_metrics(estimator)):
            while name in row:
                name += "'"
            row[name] = value
        self._rows.append(row)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self._rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._rows[:] = state["rows"]
