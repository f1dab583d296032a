"""The functions of ``nd`` that are operators, which a symbol can call and a saved graph can name."""

import inspect
from typing import Any

import gluonish.ndarray as _nd

# These choose among operators, or are no computation at all.
_CONVENIENCES = """
    add arange array concatenate divide empty equal eye from_dlpack from_numpy full greater
    greater_equal histogram imdecode lesser lesser_equal linspace load load_frombuffer logical_and
    logical_or logical_xor maximum minimum modulo moveaxis multiply not_equal onehot_encode ones
    power save split_v2 subtract to_dlpack_for_read to_dlpack_for_write true_divide waitall zeros
""".split()  # noqa: SIM905


def _is_operator(name: str) -> bool:
    # Looked up late, since ``nd`` imports this module.
    is_function = inspect.isfunction(vars(_nd).get(name))
    return is_function and not name.startswith("_") and name not in _CONVENIENCES


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if not _is_operator(name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_nd, name)


def __dir__() -> list[str]:
    return sorted(filter(_is_operator, vars(_nd)))
