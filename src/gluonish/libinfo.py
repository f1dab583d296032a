"""The version of MXNet that the dialect in force follows, as ``__version__``."""

from gluonish._core.base.dialect import mxnet_version as _mxnet_version


def __getattr__(name: str) -> str:
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _mxnet_version()
