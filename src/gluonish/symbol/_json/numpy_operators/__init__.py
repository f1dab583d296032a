"""The operators that MXNet's ``np`` and ``npx`` leave in saved graphs, on our functions of those names."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from gluonish._core.ir.registry import Attrs
from gluonish._core.ir.traits import numbered_outputs
from gluonish.symbol._json.numpy_operators import (  # noqa: F401 (the frontends)
    creation,
    direct,
    elementwise,
    indexing,
    linalg,
    reductions,
    sampling,
    shapes,
)
from gluonish.symbol._json.numpy_operators.registry import FRONTENDS
from gluonish.symbol._json.versions import RENAMED_IN_2_0
from gluonish.symbol._operators import Operator


class NumpyOperator(Operator):
    """An operator of ``np`` or ``npx``. It has as many inputs as its function has positional parameters."""

    possible_inputs = ()

    def output_names(self, attrs: Attrs, count: int = 1) -> list[str]:
        listed = _OUTPUTS.get(self.name, 1)
        count = listed(attrs) if callable(listed) else listed
        return ["output"] if count == 1 else numbered_outputs(count)

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        return self.fn(*arrays, **attrs)


def _parts(attrs: Attrs) -> Any:
    return attrs.get("sections") or len(attrs["indices"])


_OUTPUTS: dict[str, Any] = {
    **{f"_npi_{name}": 2 for name in ("eig", "eigh", "qr", "slogdet", "tril_indices")},
    **{f"_npi_{name}split": _parts for name in ("h", "d")},
    **{f"_{v}_atleast_{n}d": lambda a: a["num_args"] for v in ("np", "npi") for n in (1, 2, 3)},
    "_npi_svd": 3,
    "_npi_lstsq": 4,
    "_npi_average": lambda attrs: 2 if attrs.get("returned") else 1,
    "_npi_unique": lambda attrs: 1 + sum(bool(x) for k, x in attrs.items() if k != "axis"),
}


@functools.cache
def _operator(name: str) -> NumpyOperator:
    return NumpyOperator.of(name, FRONTENDS[RENAMED_IN_2_0.get(name, name)])


def find(name: str) -> NumpyOperator | None:
    """The operator of this name, if it is one of these."""
    return _operator(name) if name in FRONTENDS or name in RENAMED_IN_2_0 else None
