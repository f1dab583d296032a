"""CTC's loss, by one sweep over the frames for all samples, and its gradient by one sweep back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._ops.nn.ctc import NEVER, conventions, ctc_loss
from gluonish._routines.common import are_floats

_NEGLIGIBLE = -80  # a logarithm below which float32 would turn subnormal, and slow


def _whole(x: np.ndarray, least: int, most: int) -> np.ndarray:
    return np.clip(np.nan_to_num(x.astype(np.float64)), least, most).astype(np.intp)


class _Alignments:
    """The forward algorithm, in float64 logarithms. States are a label's symbols between blanks.

    Its arrays have the samples last, so that the states which lead to each are whole rows away.
    """

    def __init__(
        self, blank_label: str, data: np.ndarray, label: np.ndarray, lengths: Any, sizes: Any
    ) -> None:
        steps, samples, classes = data.shape
        self._blank, padding = conventions(blank_label, classes)
        label, each = _whole(label, -2, classes).T, np.arange(samples)
        frames = np.full(samples, steps) if lengths is None else _whole(lengths, 0, steps).ravel()
        if sizes is None:
            is_symbol = np.cumsum(label == padding, 0) == 0
        else:
            is_symbol = np.arange(len(label))[:, None] < _whole(sizes, 0, len(label)).ravel()
        size, repeats = is_symbol.sum(0), (label[1:] == label[:-1]) & is_symbol[1:]

        self._is_frame = (np.arange(steps)[:, None] < frames)[..., None]
        log_p = np.where(self._is_frame, data, np.float32(0))
        log_p -= log_p.max(2, keepdims=True)
        self._p = np.exp(log_p)
        self._totals = self._p.sum(2, keepdims=True)
        states = np.full((2 * len(label) + 1, samples), self._blank)
        states[1::2] = self._symbols = np.clip(label, 0, classes - 1)
        emitted = np.maximum(log_p[:, each, states] - np.log(self._totals).swapaxes(1, 2), NEVER)
        skips = np.full(states.shape, NEVER)
        skips[3::2] = np.where(repeats | (label[1:] == self._blank), NEVER, 0)

        paths = self._sweep(emitted, skips)
        self._ends = frames, np.stack([2 * size + 2, 2 * size + 1]), each
        ends = paths[self._ends]
        whole = np.logaddexp(*ends)
        fits, is_lost = size + repeats.sum(0) <= frames, whole < NEVER / 2
        is_stray = (is_symbol & (label != self._symbols)).any(0)
        self.loss = np.select([is_stray, ~fits, is_lost], [np.nan, 0, np.inf], -whole)
        self._counts = fits & ~is_stray & ~is_lost
        self._last_shares = np.exp(ends - whole)

    def _sweep(self, emitted: np.ndarray, skips: np.ndarray) -> np.ndarray:
        """The paths into each state after each number of frames, behind two states that have none."""
        steps, states, samples = emitted.shape
        paths = np.full((steps + 1, states + 2, samples), NEVER)
        paths[0, 2] = 0
        # How much of each state's paths stayed there, came from the last state, or skipped a blank.
        self._shares = np.empty((steps, 3, states, samples), np.float32)
        ways = np.empty((3, states, samples))
        for before, after, shares, own in zip(paths, paths[1:, 2:], self._shares, emitted):  # noqa: B905
            ways[0], ways[1], ways[2] = before[2:], before[1:-1], before[:-2] + skips
            most = ways.max(0)
            np.exp(np.maximum(ways - most, _NEGLIGIBLE), shares, dtype=np.float32)
            total = shares.sum(0)
            shares /= total
            np.add(most + np.log(total), own, after)
        return paths

    def gradient(self, cotangent: np.ndarray) -> np.ndarray:
        """The probability of each class, less the share of all alignments that emit it there."""
        steps, _, states, samples = self._shares.shape
        visits = np.zeros((steps + 1, states + 2, samples))
        visits[self._ends] = self._last_shares
        for t in reversed(range(1, steps)):
            before, flows = visits[t], self._shares[t] * visits[t + 1, 2:]
            before[2:] += flows[0]
            before[1:-1] += flows[1]
            before[:-2] += flows[2]
        found = np.ascontiguousarray(self._p / self._totals)
        found[..., self._blank] -= visits[1:, 2::2].sum(1)
        places = np.arange(0, found.size, found.shape[2]).reshape(steps, 1, samples) + self._symbols
        np.subtract.at(found.ravel(), places.ravel(), visits[1:, 3::2].astype(found.dtype).ravel())
        is_counted = self._is_frame & self._counts[:, None]
        return np.where(is_counted, found * cotangent[:, None], np.float32(0))


@maker(ctc_loss)
def _ctc_loss(call: Call) -> Routine | None:
    data, label = call.inputs[:2]
    if not are_floats(data):
        return None
    steps, samples, _ = data.shape
    blank_label = call.attrs.get("blank_label", "first")
    work = steps * samples * (2 * label.shape[1] + 1) / 50 + data.size / 300

    def saving(*inputs: Any) -> Sequence[Any]:
        found = _Alignments(blank_label, *inputs)
        return found.loss.astype(np.float32), found

    def pullback(wrt: Sequence[int], seeded: Sequence[int]) -> Routine:
        def pull(found: _Alignments, *operands: Any) -> Sequence[Any]:
            inputs = (call.inputs[i] for i in wrt if i)
            zeros = [np.zeros(x.shape, x.dtype) for x in inputs]
            return [found.gradient(operands[-1]), *zeros] if 0 in wrt else zeros

        return Routine(pull, 40 + 6 * steps + work / 2, work / 2, reads=())

    return Routine(lambda *xs: saving(*xs)[:1], 150 + 15 * steps + work, work, saving, pullback)
