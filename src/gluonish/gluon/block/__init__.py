"""Blocks: the parts that networks are made of."""

from typing import Any

from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon.block import _formats
from gluonish.gluon.block._block import Block
from gluonish.gluon.block._hooks import HookHandle
from gluonish.gluon.block._hybrid_block import HybridBlock
from gluonish.gluon.block._mxnet_names import _BlockScope as _BlockScope
from gluonish.gluon.parameter import Parameter as Parameter, ParameterDict as ParameterDict

__all__ = ["Block", "HookHandle", "HybridBlock"]

_flatten, _regroup = _formats.flatten, _formats.regroup  # libraries import these


def __getattr__(name: str) -> Any:
    """``SymbolBlock``, which loads ``symbol`` and so waits for its first use."""
    if name != "SymbolBlock":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gluonish.gluon.block._symbol_block import SymbolBlock

    return SymbolBlock


_publish(globals())
