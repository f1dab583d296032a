"""Giving a module the functions of ``np`` or ``npx``, for Symbols."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from gluonish.symbol._mirror import computes, mirror_function, publish_mirrors

_DTYPES = (np.dtype, *np.sctypeDict.values())


def _parts(ary: Any, indices_or_sections: Any, *args: Any, **kwargs: Any) -> int:
    cuts = indices_or_sections
    return len(cuts) + 1 if isinstance(cuts, tuple | list) else cuts


def _uniques(ar: Any, *flags: Any, **options: Any) -> int:
    wanted = [*flags[:3], *(x for key, x in options.items() if key.startswith("return_"))]
    return sum(map(bool, wanted)) + any(wanted)


def _averages(
    a: Any, axis: Any = None, weights: Any = None, returned: Any = False, **_: Any
) -> int:
    return 2 * bool(returned)


def _each(names: str, count: Callable[..., int]) -> dict[str, Callable[..., int]]:
    return dict.fromkeys(names.split(), count)


# How many arrays a function lists, which a graph must know before it has shapes; 0 for a bare one.
_COUNTS: dict[str, Callable[..., int]] = {
    **_each("np.split np.array_split np.hsplit np.vsplit np.dsplit", _parts),
    **_each("np.broadcast_arrays np.meshgrid", lambda *arrays, **kwargs: len(arrays)),
    **_each("np.divmod np.histogram np.linalg.slogdet np.linalg.qr", lambda *a, **k: 2),
    **_each("np.linalg.eig np.linalg.eigh", lambda *a, **k: 2),
    **_each("np.frexp np.modf np.tril_indices np.triu_indices", lambda *a, **k: 2),
    **_each("np.atleast_1d np.atleast_2d np.atleast_3d", lambda *a: len(a) if len(a) > 1 else 0),
    "np.average": _averages,
    "np.unique": _uniques,
    "np.linalg.svd": lambda *a, **k: 3,
    "np.linalg.lstsq": lambda *a, **k: 4,
    "npx.topk": lambda *a, **k: 2 * (k.get("ret_typ") == "both"),
}


def mirror(namespace: dict[str, Any], source: ModuleType, path: str) -> None:
    """Add what ``source`` offers and ``namespace`` lacks: constants and dtypes as they are."""
    for name in getattr(source, "__all__", None) or dir(source):
        found = getattr(source, name)
        if name.startswith("_") or name in namespace or isinstance(found, ModuleType):
            continue
        if computes(found):
            full_name = f"{path}.{name}"
            namespace[name] = mirror_function(found, full_name, True, _COUNTS.get(full_name))
        elif not callable(found) or found in _DTYPES:
            namespace[name] = found
    publish_mirrors(namespace)
