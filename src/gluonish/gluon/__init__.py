"""Gluon: blocks, parameters, and what trains them."""

from typing import TYPE_CHECKING

from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.lazy import submodules_on_demand as _submodules_on_demand
from gluonish.gluon import nn
from gluonish.gluon._arguments import BLOCKS as _BLOCKS
from gluonish.gluon.block import Block, HybridBlock
from gluonish.gluon.parameter import Constant, DeferredInitializationError, Parameter, ParameterDict
from gluonish.gluon.trainer import Trainer

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "nn",
]

if TYPE_CHECKING:
    from gluonish.gluon import contrib, data, lora, loss, metric, model_zoo, rnn, utils  # noqa: F401
    from gluonish.gluon.block._symbol_block import SymbolBlock
    from gluonish.gluon.parameter import tensor_types  # noqa: F401
else:
    __getattr__, __dir__ = _submodules_on_demand(
        __name__, SymbolBlock="block:SymbolBlock", tensor_types="parameter:tensor_types"
    )


_complete_arguments(globals(), _BLOCKS)
