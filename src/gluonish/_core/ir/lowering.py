"""From the graph that users built to the one that runs: inline, rewrite, then differentiate."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jax

from gluonish._core.base import tuning
from gluonish._core.ir import checks
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import GRADIENTS, Request, differentiate
from gluonish._core.ir.graph import CONSTANT, INPUT, Graph, Node, Port, placeholder
from gluonish._core.ir.registry import Op
from gluonish._core.ir.subnormals import holds_subnormals
from gluonish._core.runtime.mesh import Mesh

Pass = Callable[[Graph], Graph]  # which gives an equivalent graph

# The passes over a forward graph for each platform ("cpu", "gpu" or "tpu"), in the order in which
# they run. ``gluonish._passes`` fills these lists.
PASSES: defaultdict[str, list[Pass]] = defaultdict(list)
# Those that run after differentiating, and so can rewrite the pullbacks.
LATE_PASSES: defaultdict[str, list[Pass]] = defaultdict(list)


@dataclasses.dataclass(eq=False)
class Captured:
    """A block's graph for one input signature.

    The graph's last input is a random key if ``draws`` is not 0, and its last outputs are the
    new values of the inputs at ``writes``. ``owner`` is shared by all graphs of one block.
    """

    graph: Graph
    draws: int
    writes: tuple[int, ...]
    owner: Any = dataclasses.field(compare=False)

    @functools.cached_property
    def code(self) -> tuple[list[tuple[Any, ...]], list[Any], list[int]]:
        """The graph in a queue's form: its instructions, its constants last first, and its outputs.

        The constants are further leaves, after the inputs.
        """
        slots = {port: ~i for i, port in enumerate(self.graph.inputs)}
        code: list[tuple[Any, ...]] = []
        constants: list[Any] = []
        count = 0
        for node in self.graph.nodes:
            if node.op is CONSTANT:
                slots[Port(node)] = ~(len(self.graph.inputs) + len(constants))
                constants.append(node.attrs["value"])
                continue
            code.append((node.call, node.recorded, *map(slots.__getitem__, node.inputs)))
            for position in range(len(node.call.outputs)):
                slots[node, position] = count + position  # type: ignore[index]
            count += len(node.call.outputs)
        return code, constants[::-1], [slots[port] for port in self.graph.outputs]

    @functools.cached_property
    def inputs(self) -> list[ArrayType]:
        """The types of the graph's inputs."""
        return [port.type for port in self.graph.inputs]

    @functools.cached_property
    def outputs(self) -> list[ArrayType]:
        """The types of the graph's outputs."""
        return [port.type for port in self.graph.outputs]

    @functools.cached_property
    def size(self) -> int:
        """How many JAX primitives the graph amounts to."""
        return sum(instruction[0].size for instruction in self.code[0])

    @functools.cached_property
    def states(self) -> tuple[int, ...]:
        """The positions of the inputs that are read only as running statistics."""
        uses = Counter(node.inputs[i] for node in self.graph.nodes for i in node.call.states)
        inputs = enumerate(self.graph.inputs)
        return tuple(i for i, port in inputs if 0 < uses[port] == self.graph.readers[port])

    @functools.cached_property
    def is_checked(self) -> bool:
        """Whether any of its calls can fail for the values in its arrays."""
        return any(instruction[0].is_checked for instruction in self.code[0])

    @functools.cached_property
    def holds_subnormals(self) -> bool:
        """Whether any of its constants or attributes is a subnormal number."""
        code, constants, _ = self.code
        return any(x[0].holds_subnormals for x in code) or holds_subnormals(tuple(constants))


def _run_block(*inputs: Any, captured: Captured, platform: str, key: Any = None) -> list[Any]:
    if key is not None:
        inputs = (*inputs, jax.random.key_data(key))
    # This trace may come to run on a mesh, where each device would run a whole kernel.
    graph = captured.graph if Mesh.largest > 1 else rewrite(captured.graph, platform)
    outputs = graph.evaluate(inputs)
    results = len(outputs) - len(captured.writes)
    return [*outputs[:results], *map(jax.lax.stop_gradient, outputs[results:])]


BLOCK = Op(
    "_block",
    _run_block,
    draws=lambda attrs: attrs["captured"].draws,
    writes=lambda attrs: attrs["captured"].writes,
    keeps_residuals=True,
    infer=lambda inputs, attrs: attrs["captured"].outputs,
)


def _run_recomputed(*inputs: Any, key: Any = None, **attrs: Any) -> list[Any]:
    def run(key: Any, *inputs: Any) -> Any:
        return checks.nested(functools.partial(_run_block, key=key, **attrs), *inputs)

    outputs, status = jax.checkpoint(run)(key, *inputs)
    checks.merge(status)
    return outputs


# A block that is never inlined, and whose pullback runs its forward pass again.
RECOMPUTED_BLOCK = dataclasses.replace(
    BLOCK, name="_recomputed_block", fn=_run_recomputed, keeps_residuals=False
)
# The identity. Passes cannot see through it, so its output stays on every path that it was on.
IDENTITY = Op("_identity", lambda x: x)


def lower(graph: Graph, platform: str) -> Graph:
    """The graph to compile as one program."""
    return _through(LATE_PASSES[platform], differentiate(rewrite(opened(graph), platform)))


def opened(graph: Graph) -> Graph:
    """A pending graph with its blocks inlined, ready for passes."""
    return inline(_pin_sources(graph))


def opened_block(call: Call) -> Graph:
    """The nodes of a call that runs a block, as a function of that call's inputs."""
    node = Node(BLOCK, call.attrs, tuple(map(placeholder, call.inputs)), call, recorded=True)
    return inline(Graph(node.inputs, node.outputs))


def as_block(call: Call, recorded: bool) -> Call:
    """A call that neither draws nor writes, as a block of one node, which passes then rewrite."""
    node = Node.of(call, list(map(placeholder, call.inputs)), recorded)
    captured = Captured(Graph(node.inputs, node.outputs), draws=0, writes=(), owner=call.op)
    attrs = {"captured": captured, "platform": call.physical.platform}
    return Call(BLOCK, attrs, call.inputs, call.device)


def tuned_alone(call: Call) -> Call:
    """What to compile for a call that runs by itself: one with the same flat results."""
    is_simple = not (call.draws or call.writes or call.is_checked or call.holds_graph)
    if call.origin is not call or not is_simple or not call.outputs:
        return call
    block = as_block(call, recorded=False)
    graph = block.captured.graph
    return call if rewrite(graph, call.physical.platform).outputs == graph.outputs else block


def rewrite(graph: Graph, platform: str) -> Graph:
    """Run the rewrite passes on a forward graph."""
    return _through(PASSES[platform], graph)


def _through(passes: Sequence[Pass], graph: Graph) -> Graph:
    for rewrite_pass in passes if tuning.is_tuned() else ():
        graph = rewrite_pass(graph)
    return graph


def inline(graph: Graph) -> Graph:
    """Replace each captured block by its nodes."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is not BLOCK:
            return None
        inner = node.attrs["captured"].graph
        ports = dict(zip(inner.inputs, node.inputs, strict=True))
        for step in inner.nodes:
            inputs = [ports[port] for port in step.inputs]
            copy = Node.of(step.call, inputs, node.recorded and step.recorded, step.scope)
            copy.birth = node.birth + step.birth
            ports.update(zip(step.outputs, copy.outputs, strict=True))
        outputs = [ports[port] for port in inner.outputs]
        # Each output gets a port of its own, even one that repeats an input or another output.
        return [_pinned(port, node, i < node.call.results) for i, port in enumerate(outputs)]

    return graph.rewrite(replace)


def _pinned(port: Port, origin: Node, flows: bool) -> Port:
    node = origin.derive(IDENTITY, port)
    node.recorded = origin.recorded and flows
    return Port(node)


def _pin_sources(graph: Graph) -> Graph:
    """Keep the passes from bypassing a computed value where a gradient is wanted or must stop."""
    pinned: set[Port] = set()
    for node in graph.nodes:
        if node.op is GRADIENTS:
            request = Request.split(node.inputs, node.attrs)
            pinned.update(p for p in (*request.sources, *request.stops) if p.node.op is not INPUT)
    producers = {port.node for port in pinned}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in producers:
            return None
        pairs = zip(original.outputs, node.outputs, strict=True)
        return [_pinned(new, node, True) if old in pinned else new for old, new in pairs]

    return graph.rewrite(replace) if pinned else graph
