"""Running a hybridized block operator by operator, for the callback of ``register_op_hook``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.state import thread
from gluonish._core.tracing import nests
from gluonish.symbol._monitoring import monitored
from gluonish.symbol._nodes import SymbolNode


def run_monitored(block: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The block's result, from its graph, with its callback told of each array."""
    callback, monitor_all = block._callback, block._monitor_all
    is_recording, encode = thread.state.recording, str.encode if is_legacy() else str

    def run(node: SymbolNode, arrays: Sequence[Any], **overrides: Any) -> list[Any]:
        def report(name: str, array: Any) -> None:
            role, operator = name.removeprefix(f"{node.name}_"), node.op.name
            if gradient := re.fullmatch(r"backward_(?:output(\d*)|.+)", role):
                operator = f"_backward_{operator}"
                if gradient[1] is not None:
                    name = f"{node.name}_backward_{gradient[1] or 0}"
            elif role in ("mean", "var") and node.count == 1 and not is_recording:
                return  # only a backward pass needs a normalization's statistics
            callback(encode(name), encode(operator), array.as_nd_ndarray())

        return monitored(report, monitor_all, variables=False)(node, arrays, **overrides)

    block._trace_for(*args, **kwargs)
    graph = block._as_symbol_block()
    return graph._evaluate(graph._by_name(nests.arrays_in((args, kwargs))), run)
