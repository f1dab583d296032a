"""The sweep of an LSTM with a projection, whose steps have two products each, and are taken one by one.

Its functions stand in for those of ``_kernels.sequences.recurrent``.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from gluonish._kernels.sequences.recurrent import Trace
from gluonish._ops.nn.sweeps import GATES, Cell
from gluonish._routines.common import FLOAT32
from gluonish._routines.elementwise import Mapping
from gluonish._routines.products import multiply

_GATES = GATES["lstm"]


@dataclasses.dataclass(frozen=True)
class _Step:
    """From each gate's argument and the memory, the output before its projection and the new memory.

    Given their cotangents too, it gives the gradients of the five instead.
    """

    cell: Cell

    def __call__(self, *operands: Any) -> list[Any]:
        gates = self.cell.gates(operands[:_GATES], [jnp.float32(0)] * _GATES)
        state, cotangents = (operands[_GATES],) * 2, operands[_GATES + 1 :]
        if not cotangents:
            return list(self.cell.advance(gates, state, None))
        (d_terms,), (_, d_memory), _ = self.cell.retreat(gates, state, cotangents, None)
        return [*d_terms, d_memory]


class ProjectedSweep:
    """One direction, for so many samples and units.

    The gates of its trace are their arguments, and then the outputs before their projection.
    """

    def __init__(self, cell: Cell, is_reversed: bool, steps: int, shape: Sequence[int]) -> None:
        self._steps, (self._samples, units) = range(steps)[:: -1 if is_reversed else 1], shape
        self._gates = [np.s_[:, i * units : (i + 1) * units] for i in range(_GATES)]
        self._advance = Mapping(_Step(cell), shape, [FLOAT32] * 2)
        self._retreat = Mapping(_Step(cell), shape, [FLOAT32] * (_GATES + 1))

    def _by_step(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(len(self._steps), self._samples, -1)

    def _room(self, like: np.ndarray) -> np.ndarray:
        return np.empty((len(self._steps), *like.shape), FLOAT32)

    def forward(self, terms: Any, weight: Any, projection: Any, *rest: Any) -> Any:
        """Each step's output, the last states and the trace. It overwrites ``terms``."""
        i2h_bias, h2h_bias, is_real, h, c = rest
        terms, bias = self._by_step(terms), i2h_bias + h2h_bias
        outputs, hs, wide, cs = map(self._room, (h, h, c, c))
        for t in self._steps:
            hs[t], cs[t], z = h, c, terms[t]
            z += multiply(hs[t], weight.T, bias)
            wide[t], memory = self._advance(*(z[gate] for gate in self._gates), cs[t])
            outputs[t] = h = _if_real(is_real, t, multiply(wide[t], projection.T), h)
            c = _if_real(is_real, t, memory, c)
        return outputs, (h, c), Trace((terms, wide), (_rows(hs), cs))

    def backward(self, weight: Any, projection: Any, is_real: Any, dy: Any, *rest: Any) -> Any:
        """The gradients of the terms, of the first states and of the projection."""
        dh, dc, _, cs, terms, wide = rest
        d_terms, d_outputs = np.empty_like(terms), self._room(dh)
        for t in reversed(self._steps):
            dh, z = dh + dy[t], terms[t]
            d_outputs[t] = _if_real(is_real, t, dh, 0)
            cotangents = multiply(d_outputs[t], projection), _if_real(is_real, t, dc, 0)
            *dz, d_memory = self._retreat(*(z[gate] for gate in self._gates), cs[t], *cotangents)
            dh = _if_real(is_real, t, multiply(np.concatenate(dz, 1, d_terms[t]), weight), dh)
            dc = _if_real(is_real, t, d_memory, dc)
        return [_rows(d_terms)], (dh, dc), multiply(_rows(d_outputs).T, _rows(wide))


def _rows(x: np.ndarray) -> np.ndarray:
    return x.reshape(-1, x.shape[-1])


def _if_real(is_real: Any, step: int, new: np.ndarray, old: Any) -> np.ndarray:
    return new if is_real is None else np.where(is_real[step], new, old)
