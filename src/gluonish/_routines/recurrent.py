"""The RNN operator: for each layer and direction, one product and then one launch for all steps."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._kernels.runtime import Replay
from gluonish._kernels.sequences import recurrent
from gluonish._kernels.sequences.recurrent import Trace
from gluonish._ops.nn.recurrent import Architecture, rnn
from gluonish._ops.nn.sweeps import GATES, Cell
from gluonish._passes.tuned.recurrent import cell_of, has_kernel
from gluonish._routines.common import FLOAT32, are_floats, has_kernels, streaming
from gluonish._routines.drawing import Dropping, keys_from
from gluonish._routines.products import duration, multiply, total
from gluonish._routines.projected import ProjectedSweep

_DATA, _PARAMETERS, _STATE, _MEMORY, _LENGTHS = range(5)
_CELL_COST = 12  # of one gate, in floats that could be moved meanwhile
_PROJECTED_STEP = 25  # microseconds in Python


class _Weights(NamedTuple):
    """Those of one layer and direction, or their gradients, as views of a flat vector."""

    i2h_weight: Any
    h2h_weight: Any
    h2r_weight: Any  # None without a projection
    i2h_bias: Any
    h2h_bias: Any


class _Saved(NamedTuple):
    """Which steps are real; each layer's input, as rows, and dropout's mask; and each sweep's trace."""

    is_real: Any
    inputs: list[np.ndarray]
    masks: list[Any]
    traces: list[Trace]


def _forward(cell: Cell, is_reversed: bool, terms: Any, weight: Any, _: None, *rest: Any) -> Any:
    *biases, is_real = rest[:3]
    return recurrent.forward(cell, is_reversed, terms, weight, biases, rest[3:], is_real)


def _backward(
    cell: Cell, is_reversed: bool, weight: Any, _: None, is_real: Any, dy: Any, *rest: Any
) -> Any:
    count = 2 if cell.mode == "lstm" else 1
    trace = Trace(rest[2 * count :], rest[count : 2 * count])
    return *recurrent.backward(cell, is_reversed, weight, trace, is_real, dy, rest[:count]), None


class _Sweep:
    """One direction without a projection, in one launch each way."""

    def __init__(self, cell: Cell, is_reversed: bool) -> None:
        self.forward = Replay(functools.partial(_forward, cell, is_reversed), overwrites=[0])
        self.backward = Replay(functools.partial(_backward, cell, is_reversed))


class _Layers:
    """One call. Its sweeps are numbered as the states are: by layer, and then by direction."""

    def __init__(self, call: Call) -> None:
        self._call, self._architecture = call, Architecture.of(call.attrs)
        steps, samples, features = call.inputs[_DATA].shape
        cell, self._shapes = cell_of(call.attrs), self._architecture.state_shapes(samples)
        self._sweeps: list[Any] = [
            ProjectedSweep(cell, is_reversed, steps, self._shapes[-1][1:])
            if self._architecture.projection_size
            else _Sweep(cell, is_reversed)
            for is_reversed in (False, True)[: self._architecture.directions]
        ]
        self._dropping = Dropping(call.outputs[0].shape, call.attrs.get("p", 0))
        self._places = _places(self._architecture, features)
        self._steps, self._rows = np.arange(1, steps + 1)[:, None, None], steps * samples

    def _weights(self, flat: np.ndarray) -> list[_Weights]:
        flat = flat.reshape(-1)
        return [
            _Weights(*(at and flat[at].reshape(shape) for at, shape in x)) for x in self._places
        ]

    def forward(self, x: Any, flat: Any, state: Any, memory: Any, lengths: Any, *key: Any) -> Any:
        """The outputs, and then what ``backward`` needs."""
        first = [given for given in (state, memory) if given is not None]
        first = first or [np.zeros(shape, FLOAT32) for shape in self._shapes]
        is_real = None if lengths is None else self._steps <= np.reshape(lengths, (-1, 1))
        saved, last, layers = (
            _Saved(is_real, [], [], []),
            list[Any](),
            self._architecture.num_layers,
        )
        weights, keys = self._weights(flat), keys_from(key[0], layers) if key else None
        x = _without_padding(x, is_real)
        for layer in range(layers):
            x, kept = self._dropping(x, keys[layer]) if layer and keys is not None else (x, None)
            saved.inputs.append(rows := x.reshape(self._rows, -1))
            saved.masks.append(kept)
            outputs = []
            for sweep in self._sweeps:
                i2h, *others = weights[len(last)]
                start = (states[len(last)] for states in first)
                output, end, trace = sweep.forward(multiply(rows, i2h.T), *others, is_real, *start)
                outputs.append(output)
                last.append(end)
                saved.traces.append(trace)
            x = np.concatenate(outputs, -1) if len(outputs) > 1 else outputs[0]
            x = _without_padding(x, is_real)
        ends = map(np.stack, zip(*last, strict=True)) if len(self._call.outputs) > 1 else ()
        return x, *ends, saved

    def backward(self, wrt: Positions, seeded: Positions, saved: _Saved, *operands: Any) -> Any:
        """The gradients, from the inputs and the cotangents."""
        call, sides = self._call, len(self._sweeps)
        given = dict(zip(seeded, operands[len(call.inputs) :], strict=True))
        shapes = enumerate([call.outputs[0].shape, *self._shapes])
        dx, *d_last = (given[i] if i in given else np.zeros(x, FLOAT32) for i, x in shapes)
        d_flat = np.empty(call.inputs[_PARAMETERS].shape, FLOAT32)
        d_first = [np.empty(shape, FLOAT32) for shape in self._shapes]
        weights, d_weights = self._weights(operands[_PARAMETERS]), self._weights(d_flat)
        for layer in reversed(range(self._architecture.num_layers)):
            dy = _without_padding(dx, saved.is_real).reshape(*dx.shape[:2], sides, -1)
            terms = []
            for side, sweep in enumerate(self._sweeps):
                own, trace = weights[n := layer * sides + side], saved.traces[n]
                rest = *(x[n] for x in d_last), *trace.states, *trace.gates
                d_terms, d_start, d_projection = sweep.backward(
                    own.h2h_weight, own.h2r_weight, saved.is_real, dy[:, :, side], *rest
                )
                for states, start in zip(d_first, d_start, strict=True):
                    states[n] = start
                if _PARAMETERS in wrt:
                    _put_gradients(d_weights[n], d_terms, saved.inputs[layer], trace.states[0])
                    if d_projection is not None:
                        d_weights[n].h2r_weight[:] = d_projection
                if layer or _DATA in wrt:
                    terms.append(multiply(d_terms[0], own.i2h_weight))
            if terms:
                dx = functools.reduce(np.add, terms).reshape(*dx.shape[:2], -1)
            if saved.masks[layer] is not None:
                dx = self._dropping.applied(dx, saved.masks[layer])
        given_states = [i for i in (_STATE, _MEMORY) if call.inputs[i].shape]
        found = {_PARAMETERS: d_flat, **dict(zip(given_states, d_first, strict=False))}
        if _DATA in wrt:
            found[_DATA] = _without_padding(dx, saved.is_real)
        if _LENGTHS in wrt:
            found[_LENGTHS] = np.zeros(call.inputs[_LENGTHS].shape, call.inputs[_LENGTHS].dtype)
        return [found[i] for i in wrt]


def _without_padding(x: np.ndarray, is_real: np.ndarray | None) -> np.ndarray:
    return x if is_real is None else np.where(is_real, x, 0)


def _put_gradients(to: _Weights, d_terms: Sequence[Any], inputs: Any, states: Any) -> None:
    to.i2h_weight[:], to.h2h_weight[:] = (
        multiply(d_terms[0].T, inputs),
        multiply(d_terms[-1].T, states),
    )
    to.i2h_bias[:] = total(d_terms[0], (0,))
    to.h2h_bias[:] = total(d_terms[1], (0,)) if len(d_terms) > 1 else to.i2h_bias


@functools.lru_cache(maxsize=64)
def _places(architecture: Architecture, features: int) -> list[list[tuple[slice | None, Any]]]:
    """For each sweep, where each of its ``_Weights`` lies in the flat vector, and its shape."""
    shapes = architecture.shapes(features)
    ends = itertools.accumulate(map(math.prod, shapes.values()), initial=0)
    spans = dict(zip(shapes, itertools.starmap(slice, itertools.pairwise(ends)), strict=True))
    sweeps = dict.fromkeys(name.partition("_")[0] for name in shapes)
    names = [[f"{sweep}_{field}" for field in _Weights._fields] for sweep in sweeps]
    return [[(spans.get(name), shapes.get(name)) for name in own] for own in names]


@maker(rnn)
def _rnn(call: Call) -> Routine | None:
    data, parameters = call.inputs[:2]
    if not are_floats(data, parameters) or not has_kernels():
        return None
    if not has_kernel(cell_of(call.attrs)):
        return None
    layers, (steps, samples, _), sweeps = _Layers(call), data.shape, call.attrs["num_layers"]
    gates = sweeps * GATES[call.attrs["mode"]] * call.outputs[0].size
    work = duration(steps * max(samples, 4) * parameters.size, 0) + streaming(_CELL_COST * gates)

    overhead = sweeps * (40 + _PROJECTED_STEP * steps * bool(call.attrs.get("projection_size")))

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        run = functools.partial(layers.backward, wrt, seeded)
        return Routine(run, 2 * overhead + 2.2 * work, 2 * work, reads=(_PARAMETERS,))

    run = lambda *inputs: layers.forward(*inputs)[:-1]  # noqa: E731
    return Routine(run, overhead + work, work, layers.forward, pullback)
