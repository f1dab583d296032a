"""A hybridized block's graph, as a ``SymbolBlock`` that shares the block's parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from gluonish import symbol as sym
from gluonish._core.base.dialect import is_legacy
from gluonish.gluon.block._export.pair import export_pair
from gluonish.gluon.block._symbol_block import SymbolBlock
from gluonish.gluon.parameter import Constant, Parameter, ParameterDict
from gluonish.gluon.parameter._saved import unprefixed
from gluonish.name import NameManager


def traced_graph(block: Any) -> SymbolBlock:
    """The graph that ``export`` would write for the block's last call."""
    _, signature = block._traces.last_call
    inputs = ["data"] if len(signature) == 1 else [f"data{i}" for i in range(len(signature))]
    options = {"inputs": None, "input_names": inputs, "dynamic_axes": None}
    symbol, arrays = export_pair(block, None, 0, None, remove_amp_cast=False, **options)
    by_path = block._collect_params_with_prefix()
    own = {(is_legacy() and x._flat_name) or path: x for path, x in by_path.items()}
    parameters = {}
    for key, array in arrays.items():
        name = unprefixed(key)
        if name not in own:  # an array that the block merely holds
            own[name] = Constant(name, array)
            own[name].initialize(device=signature[0][1].device)
        parameters[name] = own[name]
    return graph_block(symbol, inputs, parameters, block._out_format)


def graph_block(
    symbol: Any, inputs: Sequence[str], parameters: Mapping[str, Parameter], out_format: Any
) -> SymbolBlock:
    """``symbol`` as a block, with the outputs nested as ``out_format`` says."""
    shared = ParameterDict()
    shared._params.update(parameters)
    with NameManager():  # so that it takes no number from the user's blocks
        graph = SymbolBlock(symbol, [sym.var(name) for name in inputs], shared)
    if out_format is not None:
        graph._out_format = out_format
    return graph
