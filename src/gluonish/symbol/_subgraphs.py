"""The operators of loops and branches, which hold subgraphs laid out as MXNet's files have them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import ndarray as nd
from gluonish._core.ir.graph import Port
from gluonish._core.ir.registry import Attrs
from gluonish._core.ir.traits import counted_outputs
from gluonish.ndarray._composites import composite
from gluonish.symbol import _operators
from gluonish.symbol._evaluation import evaluate
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode
from gluonish.symbol.symbol import Symbol

# Which of a node's inputs feeds each variable of a subgraph, in the order of its ``list_inputs``.
Feeds = Sequence[int]


def variables_of(subgraph: Symbol) -> list[Port]:
    """The ports that ``Feeds`` are for."""
    return [Port(node) for node in subgraph._nodes() if node.is_variable]


def _run(subgraph: Symbol, feeds: Feeds, inputs: Sequence[Any]) -> list[Any]:
    given = zip(variables_of(subgraph), feeds, strict=True)
    return evaluate(subgraph._ports, {port: inputs[position] for port, position in given})


def inverse(locations: Sequence[int]) -> list[int]:
    """The permutation that undoes this one."""
    return sorted(range(len(locations)), key=locations.__getitem__)


def _output_names(attrs: Attrs) -> list[str]:
    return counted_outputs(attrs) if attrs["num_outputs"] > 1 else ["output"]


@composite(outputs=_output_names)
def _foreach(
    *inputs: Any,
    subgraphs: Sequence[Symbol],
    in_data_locs: Feeds,
    in_state_locs: Feeds,
    remain_locs: Feeds,
    num_out_data: int,
    num_outputs: int,
    num_args: int | None = None,
) -> list[Any]:
    """The inputs are the sequences, the first states and what else the body reads."""
    feeds = inverse([*in_data_locs, *in_state_locs, *remain_locs])
    sequences, looped = len(in_data_locs), len(in_data_locs) + len(in_state_locs)

    def body(rows: list[Any], states: list[Any]) -> Any:
        results = _run(subgraphs[0], feeds, [*rows, *states, *inputs[looped:]])
        return results[:num_out_data], results[num_out_data:]

    outputs, states = nd.contrib.foreach(
        body, list(inputs[:sequences]), list(inputs[sequences:looped])
    )
    return [*outputs, *states]


@composite(outputs=_output_names)
def _while_loop(
    *inputs: Any,
    subgraphs: Sequence[Symbol],
    cond_input_locs: Feeds,
    func_input_locs: Feeds,
    func_var_locs: Feeds,
    max_iterations: int,
    num_out_data: int,
    num_outputs: int,
    num_args: int | None = None,
) -> list[Any]:
    """``func_var_locs`` are the loop variables' places among the variables of the body."""
    looped = [func_input_locs[location] for location in func_var_locs]

    def now(states: Sequence[Any]) -> list[Any]:
        current = dict(zip(looped, states, strict=True))
        return [current.get(position, x) for position, x in enumerate(inputs)]

    def body(*states: Any) -> Any:
        results = _run(subgraphs[1], func_input_locs, now(states))
        return results[:num_out_data], results[num_out_data:]

    outputs, states = nd.contrib.while_loop(
        lambda *states: _run(subgraphs[0], cond_input_locs, now(states))[0],
        body,
        [inputs[position] for position in looped],
        max_iterations,
    )
    return [*outputs, *states]


@composite(outputs=_output_names)
def _cond(
    *inputs: Any,
    subgraphs: Sequence[Symbol],
    cond_input_locs: Feeds,
    then_input_locs: Feeds,
    else_input_locs: Feeds,
    num_outputs: int,
    num_args: int | None = None,
) -> list[Any]:
    """The subgraphs are the condition and the two branches."""
    return nd.contrib.cond(
        _run(subgraphs[0], cond_input_locs, inputs)[0],
        lambda: _run(subgraphs[1], then_input_locs, inputs),
        lambda: _run(subgraphs[2], else_input_locs, inputs),
    )


class _WithSubgraphs(_operators.Operator):
    def feeds(self, attrs: Attrs) -> list[Feeds]:
        """Those of each subgraph."""
        if self.name == "_foreach":
            return [
                inverse([*attrs["in_data_locs"], *attrs["in_state_locs"], *attrs["remain_locs"]])
            ]
        parts = ("cond", "func") if self.name == "_while_loop" else ("cond", "then", "else")
        return [attrs[f"{part}_input_locs"] for part in parts]

    def subgraphs_fit(self, count: int, attrs: Attrs) -> bool:
        """Whether a saved node with so many inputs can be run."""
        subgraphs, feeds = attrs["subgraphs"], self.feeds(attrs)
        sizes = [len(subgraph.list_inputs()) for subgraph in subgraphs]
        return (
            sizes == list(map(len, feeds))
            and all(place in range(count) for feed in feeds for place in feed)
            and all(place in range(sizes[-1]) for place in attrs.get("func_var_locs", ()))
            and all(len(x._ports) == attrs["num_outputs"] for x in subgraphs[1:] or subgraphs)
        )

    def infer_inputs(self, outer: Inference, node: SymbolNode) -> None:
        """Learn the shapes of the weights that the subgraphs use, and of what a ``foreach`` stacks."""
        sequences = len(node.attrs.get("in_data_locs", ()))
        for subgraph, feeds in zip(node.attrs["subgraphs"], self.feeds(node.attrs), strict=True):
            sources = dict(zip(variables_of(subgraph), feeds, strict=True))
            shapes, dtypes = {}, {}
            for port, position in sources.items():
                shape = outer.shape(node.inputs[position])
                shapes[port] = shape and (shape[1:] or (1,) if position < sequences else shape)
                dtypes[port] = outer.dtype(node.inputs[position])
            inner = Inference(subgraph._nodes(), shapes, dtypes)
            for port, position in sources.items():
                if position >= sequences:
                    outer.learn(node.inputs[position], inner.shape(port))
            if sequences and (data := outer.shape(node.inputs[0])):
                stacked = node.outputs[: node.attrs["num_out_data"]]
                for port, row in zip(stacked, map(inner.shape, subgraph._ports), strict=False):
                    outer.learn(port, None if row is None else (data[0], *row))


_operators.SPECIAL.update(
    {f.__name__: _WithSubgraphs.of(f.__name__, f) for f in (_foreach, _while_loop, _cond)}
)
