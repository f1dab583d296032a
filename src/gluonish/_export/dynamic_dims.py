"""Tracing with symbolic sizes: which axes to make dynamic, and within what limits."""

from __future__ import annotations

import contextlib
import itertools
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence

import jax

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.base.jax_internals import InconclusiveDimensionOperation
from gluonish._core.ir.array_type import ArrayType, Shape, array_type
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.capture import Trace
from gluonish._export.sizes import is_dynamic, size_at
from gluonish._export.user_code import (
    comparer,
    comparisons_checked,
    frames_of,
    is_users,
    users_line,
)
from gluonish._ops.control_flow import FOREACH
from gluonish._ops.nn.recurrent import rnn

Signature = Sequence[tuple[type[Array], ArrayType]]
Axes = Sequence[dict[int, str]]  # for each input, the name of each axis that is dynamic

BATCH = "batch"
_MAX_GUESSES = 12
_MAX_LIMITS = 8


class FixedSizeWarning(UserWarning):
    """An axis that was to be dynamic is exported at one size."""


class _NeedsSizeError(Exception):
    """The traced code does not work for all sizes. The text says where and why."""


class Tracer:
    """Traces one function again and again, with different axes of its example made dynamic.

    Args:
        trace: traces the function for a signature.
        example: a signature without symbolic sizes. A failure on it is the user's to see.
    """

    def __init__(self, trace: Callable[[Signature], Trace], example: Signature) -> None:
        self._trace, self._example = trace, example
        self._fixed = trace(example)

    def with_dynamic_batch(self, has_cells: bool) -> tuple[Trace, dict[str, int]]:
        """The trace in which the axes that count samples are dynamic, and that size in the example.

        ``has_cells`` says that the function runs recurrent cells, whose steps may come first.
        """
        is_recurrent = has_cells or any(n.op is rnn for n in self._fixed.captured.graph.nodes)
        shapes = [given.shape for _, given in self._example]
        first = next((shape for shape in shapes if shape), ())
        found, reason = None, None
        for leading in range(min(len(first), 2 if is_recurrent else 1)):
            for axes in itertools.islice(_batch_guesses(shapes, first, leading), _MAX_GUESSES):
                try:
                    attempt = self._attempt(axes)
                except _NeedsSizeError as error:
                    reason = reason or error
                    continue
                samples = _samples_left_fixed(attempt[0]) if is_recurrent else None
                if samples is None:
                    return attempt
                if leading == 0:  # dynamic steps will do for an input that has no axis of samples
                    found, reason = None if first[1:2] == (samples,) else attempt, None
                break
        if found is None and reason is not None:
            _warn(f"the batch size, so only inputs of shape {_listed(shapes)} will fit", reason)
        return found or (self._fixed, {})

    def with_dynamic_axes(
        self, wanted: Sequence[dict[int, str | None]]
    ) -> tuple[Trace, dict[str, int]]:
        """The trace in which as many of these axes as possible are dynamic, and their sizes."""
        axes = self._named(wanted)
        sizes = self._sizes(axes)
        result: tuple[Trace, dict[str, int]] = self._fixed, {}
        with contextlib.suppress(_NeedsSizeError):
            return self._attempt(axes) if sizes else result
        for name, size in sizes.items():
            kept = {*result[1], name}
            try:
                result = self._attempt([{i: n for i, n in x.items() if n in kept} for x in axes])
            except _NeedsSizeError as error:
                _warn(f"the size {name!r}, which will be {size} only", error)
        return result

    def _named(self, wanted: Sequence[dict[int, str | None]]) -> Axes:
        """A name for each axis that has none, shared only where the function needs equal sizes."""
        taken = {name for names in wanted for name in names.values()}
        spare = itertools.chain([BATCH], (f"size{i}" for i in itertools.count(1)))
        unused = (name for name in spare if name not in taken)
        axes = [{axis: name for axis, name in names.items() if name} for names in wanted]
        shapes, guessed = [given.shape for _, given in self._example], []
        for shape, asked, names in zip(shapes, wanted, axes, strict=True):
            for axis in sorted(asked.keys() - names.keys()):
                # At first an axis is taken to go with one of the same size in another input.
                alike = [x for x, size in self._sizes(axes).items() if size == shape[axis]]
                twin = next((name for name in alike if name not in names.values()), None)
                names[axis] = twin or next(unused)
                guessed += [(names, axis)] if twin else []
        for names, axis in guessed:
            twin, names[axis] = names[axis], next(unused)
            try:
                self._attempt(axes)
            except _NeedsSizeError:
                names[axis] = twin
        return axes

    def _sizes(self, axes: Axes) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for (_, given), names in zip(self._example, axes, strict=True):
            for axis, name in names.items():
                if sizes.setdefault(name, given.shape[axis]) != given.shape[axis]:
                    raise MXNetValueError(
                        f"the axes named {name!r} differ in size.",
                        got=f"{sizes[name]} and {given.shape[axis]}",
                        fix="give them different names",
                    )
        return sizes

    def _attempt(self, axes: Axes) -> tuple[Trace, dict[str, int]]:
        sizes, limits = self._sizes(axes), list[str]()
        while isinstance(result := self._traced(axes, limits), Exception):
            # It ran on the example, so the dynamic dimensions are to blame.
            limit = _limit_of_slice(result, sizes) or self._precondition(result, axes, limits)
            if not limit or limit in limits or len(limits) == _MAX_LIMITS:
                raise _NeedsSizeError(users_line(result) + _in_brief(result))
            limits.append(limit)
        self._check_outputs(result, sizes)
        return result, sizes

    def _traced(self, axes: Axes, limits: Sequence[str]) -> Trace | Exception:
        """The trace for all sizes within the limits, or the error that it ends in."""
        names = list(self._sizes(axes))
        try:
            symbols = jax.export.symbolic_shape(",".join(names), constraints=limits)
            by_name, signature = dict(zip(names, symbols, strict=True)), []
            for (kind, given), dynamic in zip(self._example, axes, strict=True):
                shape = tuple(
                    by_name[dynamic[i]] if i in dynamic else n for i, n in enumerate(given.shape)
                )
                signature.append((kind, array_type(shape, given.dtype, given.device)))
            with comparisons_checked(type(symbols[0])):
                return self._trace(signature)
        except Exception as error:
            return error

    def _precondition(self, error: Exception, axes: Axes, limits: Sequence[str]) -> str | None:
        """The limit behind an undecided comparison, if its other outcome is only to refuse.

        So ``assert steps <= 512`` leaves the steps dynamic, and ``if steps <= 512`` does not.
        """
        found = re.match(r"Symbolic dimension comparison '(.+?)' ([<>]=?) '(.+?)'", str(error))
        if not found:
            return None
        low, sign, high = found.groups()
        low, high = (high, low) if sign in (">", "<=") else (low, high)
        holds, fails = f"{low} + 1 <= {high}", f"{low} >= {high}"
        if size_at(low, self._sizes(axes)) >= size_at(high, self._sizes(axes)):
            holds, fails = fails, holds
        refusal, asker = self._traced(axes, [*limits, fails]), comparer(error)
        if not isinstance(refusal, Exception) or isinstance(
            refusal, InconclusiveDimensionOperation
        ):
            return None
        if is_users(asker):
            is_check = frames_of(refusal)[-1][0].f_code is asker.f_code
            return holds if is_check and "_DimExpr" not in str(refusal) else None
        return holds if isinstance(refusal, MXNetError) else None

    def _check_outputs(self, trace: Trace, sizes: dict[str, int]) -> None:
        """Catch code that treats the example's size specially, as ``squeeze`` does a size of 1."""
        dynamic, fixed = (
            [tuple(size_at(n, sizes) for n in port.type.shape) for port in x.captured.graph.outputs]
            for x in (trace, self._fixed)
        )
        if dynamic != fixed:
            raise _NeedsSizeError(
                f"at this size the output has shape {_listed(fixed)}, where other sizes suggest "
                f"{_listed(dynamic)}, as after a squeeze without an axis"
            )


def _batch_guesses(shapes: Sequence[Shape], first: Shape, leading: int) -> Iterator[Axes]:
    """The ways in which other inputs may share the first one's axis ``leading``, likeliest first."""
    choices: dict[Shape, list[int | None]] = {first: [leading]}
    for shape in shapes:
        axes = [i for i in (leading, 1 - leading) if shape[i : i + 1] == (first[leading],)]
        choices.setdefault(shape, [*axes, None])
    guesses = itertools.islice(itertools.product(*choices.values()), _MAX_GUESSES**3)
    for guess in sorted(guesses, key=lambda axes: axes.count(None)):
        chosen = dict(zip(choices, guess, strict=True))
        yield [{} if (axis := chosen[shape]) is None else {axis: BATCH} for shape in shapes]


def _samples_left_fixed(trace: Trace) -> int | None:
    """If the dynamic axis turns out to be time to some loop, its number of samples, or 0 if unknown."""
    for node in trace.captured.graph.nodes:
        if node.op is rnn:
            steps, samples, _ = node.inputs[0].type.shape
            if is_dynamic(steps) and not is_dynamic(samples):
                return samples
        elif node.op is FOREACH and is_dynamic(node.attrs["steps"]):
            return 0
    return None


def _limit_of_slice(error: Exception, sizes: dict[str, int]) -> str | None:
    """The limit under which a slice such as ``positions[:steps]`` has the length that was meant."""
    found = re.search(r"min\(([^,]+), (\d+)\)", str(error))
    if found and found[1] in sizes and sizes[found[1]] <= int(found[2]):
        return f"{found[1]} <= {found[2]}"
    return None


def _in_brief(error: Exception) -> str:
    text = str(error).partition("\n")[0]
    if isinstance(error, InconclusiveDimensionOperation) or "_DimExpr" in text:
        return "this needs the size as a number"
    return text or type(error).__name__


def _listed(shapes: Sequence[Shape]) -> str:
    return " and ".join(map(str, shapes))


def _warn(what: str, reason: Exception) -> None:
    stack = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    level = next((i for i, frame in enumerate(stack, 1) if is_users(frame)), 1)
    warnings.warn(f"export has to fix {what}. {reason}", FixedSizeWarning, stacklevel=level)
