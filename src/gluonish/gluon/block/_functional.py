"""A block as a pure JAX function of its parameters."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._arrays.interchange import to_jax
from gluonish._core.base import tuning
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.state import scope
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import array_type, as_dtype
from gluonish._core.ir.graph import Graph
from gluonish._core.ir.lowering import inline
from gluonish._core.ir.subnormals import flushing_error
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import current_device
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, default_kind, wrap
from gluonish._export.wide_types import result_dtype, wide_ports
from gluonish._ops.common import available, cast
from gluonish.gluon.block._frozen_state import FrozenState
from gluonish.gluon.block._traces import as_it_runs, trace_block

if TYPE_CHECKING:
    from gluonish.gluon.block._block import Block

Arrays = dict[str, jax.Array]
_MAX_TRACES = 256


class Functional(NamedTuple):
    """What ``Block.functional`` returns.

    Attributes:
        apply: ``apply(params, state, *inputs, key=None, training=False, **kwargs)`` gives the
            block's output and the new state.
        params: the parameters that are learnt, by path.
        state: the others, such as BatchNorm's running statistics.
    """

    apply: PureFunction
    params: Arrays
    state: Arrays


def functional(block: Block) -> Functional:
    """``block`` as a pure function, with the present values of its parameters."""
    function = PureFunction(block)
    values = {name: to_jax(x.list_data()[0]) for name, x in function._parameters.items()}
    state = {
        name: values.pop(name) for name, x in function._parameters.items() if x.grad_req == "null"
    }
    return Functional(function, values, state)


def _as_jax(x: Any) -> jax.Array:
    """``x`` as JAX would take it, except that integers of 64 bits keep them."""
    if isinstance(x, np.ndarray | jax.Array) and x.dtype in (np.int64, np.uint64):
        with jax.enable_x64(True):
            return jnp.asarray(x)
    return jnp.asarray(x)


def _evaluate(graph: Graph, operands: list[Any]) -> list[Any]:
    """The graph's outputs, computed in its own dtypes even if the caller has 64-bit types off."""
    wide = [] if available(np.int64) == np.int64 else wide_ports(graph)
    if not wide:
        return graph.evaluate(operands)
    # The caller could do nothing with float64 but round it.
    dtypes = [
        available(x.type.dtype) if x.type.is_float else result_dtype(x) for x in graph.outputs
    ]

    def forward(operands: list[Any]) -> list[Any]:
        with jax.enable_x64(True):
            pairs = zip(operands, graph.inputs, strict=True)
            inputs = [cast(x, port.type.dtype) if port in wide else x for x, port in pairs]
            return list(map(cast, graph.evaluate(inputs), dtypes))

    def backward(operands: list[Any], cotangents: list[Any]) -> Any:
        with jax.enable_x64(True), backend.tracing(), tuning.plain():
            return jax.vjp(forward, operands)[1](cotangents)

    if not any(port.type.is_float and port.node.recorded for port in wide):
        return forward(operands)
    # JAX would transpose the float64 steps later, under the caller's setting.
    differentiable = jax.custom_vjp(forward)
    differentiable.defvjp(lambda operands: (forward(operands), operands), backward)
    return differentiable(operands)


class PureFunction:
    """Runs a block's graph on JAX arrays. The block is traced once for each input signature."""

    def __init__(self, block: Block) -> None:
        self._block = block
        names: dict[Any, str] = {}
        for name, parameter in block._collect_params_with_prefix().items():
            names.setdefault(parameter, name)
            try:
                parameter.list_data()
            except MXNetError as error:
                error._where = f"{type(block).__name__}.functional() needs {name}"
                raise
        self._parameters = {name: parameter for parameter, name in names.items()}
        self._traced = functools.lru_cache(maxsize=_MAX_TRACES)(self._trace)
        with as_it_runs(block):
            self._frozen = FrozenState(block)

    def __call__(
        self,
        params: Mapping[str, Any],
        state: Mapping[str, Any],
        /,
        *inputs: Any,
        key: Any = None,
        training: bool = False,
        **kwargs: Any,
    ) -> tuple[Any, Arrays]:
        """The block's output and the new state. ``key`` is needed if the block draws numbers."""
        given = self._checked(params, state)
        if isinstance(training, jax.core.Tracer):
            raise MXNetValueError(
                "training must be a Python bool.", fix='pass static_argnames="training" to jax.jit'
            )
        arrays: list[jax.Array] = []
        placeholders: list[Array] = []
        described = jax.tree.map(functools.partial(self._placeholder, arrays), (inputs, kwargs))
        structure = nests.flatten(described, placeholders)
        signature: Any = tuple((type(x), x._type) for x in placeholders)
        trace, graph, closure = self._traced(structure, signature, bool(training))

        operands = [arrays[x._value.slot] for x in placeholders]
        operands += [given[x] if isinstance(x, str) else x for x in closure]
        if trace.captured.draws:
            if key is None:
                raise MXNetValueError(
                    f"{type(self._block).__name__} draws random numbers, so it needs a key.",
                    fix="pass key=jax.random.key(seed), a new one for each step",
                )
            operands.append(jax.random.bits(key, (2,), np.uint32))
        with backend.tracing(), tuning.plain():  # tuned operators have no forward-mode derivatives
            outputs = _evaluate(graph, operands)

        results = len(outputs) - len(trace.captured.writes)
        new_state = dict(state)
        for position, value in zip(trace.captured.writes, outputs[results:], strict=True):
            if position >= len(placeholders):
                name = closure[position - len(placeholders)]
                if not isinstance(name, str) or name not in state:
                    raise MXNetError(
                        f"{type(self._block).__name__} changes an array that is not in its state.",
                        fix='keep it in a Parameter with grad_req="null"',
                    )
                new_state[name] = jax.lax.stop_gradient(value)
        return nests.unflatten(trace._structure, iter(outputs[:results])), new_state

    def _checked(self, params: Any, state: Any) -> dict[str, jax.Array]:
        if not (isinstance(params, Mapping) and isinstance(state, Mapping)):
            raise MXNetValueError(
                "the function takes two dicts first.", expected="apply(params, state, *inputs)"
            )
        given = {name: _as_jax(x) for name, x in (*params.items(), *state.items())}
        for name in sorted({*given, *self._parameters}):
            wanted, got = (getattr(x.get(name), "shape", None) for x in (self._parameters, given))
            if wanted != got:
                raise MXNetValueError(
                    f"{name} does not fit {type(self._block).__name__}.",
                    expected="no such entry" if wanted is None else f"shape {wanted}",
                    got="no such entry" if got is None else f"shape {got}",
                )
            if as_dtype(self._parameters[name].dtype) == np.float64 != available(np.float64):
                raise MXNetValueError(
                    f"{name} is float64, which JAX would round to float32.",
                    fix='switch on jax_enable_x64, or call cast("float32") on the block',
                )
        return given

    def _placeholder(self, arrays: list[jax.Array], x: Any) -> Any:
        """For an array, one that has its type and knows its position in ``arrays``."""
        if not isinstance(x, jax.Array | np.ndarray | Array):
            return x
        arrays.append(to_jax(x) if isinstance(x, Array) else _as_jax(x))
        first = next(iter(self._parameters.values()), None)
        device = current_device() if first is None else first.list_device()[0]
        given = array_type(arrays[-1].shape, as_dtype(arrays[-1].dtype), device)
        if arrays[-1].weak_type:  # it would pass for a number
            arrays[-1] = arrays[-1].astype(arrays[-1].dtype)
        return wrap(default_kind(), Value(given, None, None, len(arrays) - 1))

    def _trace(self, structure: Any, signature: Any, training: bool) -> tuple[Any, Any, list[Any]]:
        """The trace, its graph, and for each array that it reads a parameter's name or its data."""
        try:
            # Recording marks where gradients may flow. The caller's jax.grad does the rest.
            modes = scope(capture=None, recording=True, training=training, in_block=True)
            with modes, self._frozen.restored(self._block):
                trace = trace_block(self._block, structure, signature)
        except MXNetError as error:
            self._block._locate(error)
            raise
        if trace.captured.holds_subnormals:
            raise flushing_error(type(self._block).__name__)
        names = {id(x): name for name, found in self._parameters.items() for x in found._data}
        with jax.ensure_compile_time_eval():
            closure = [names.get(id(x)) or np.array(x._read().to_numpy()) for x in trace.closure]
        return trace, inline(trace.captured.graph), closure
