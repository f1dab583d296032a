"""An operator specialized to its attributes and input types."""

from __future__ import annotations

import contextlib
import contextvars
import copy
import functools
import gc
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np

from gluonish._core.base import tuning
from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.jax_internals import (
    ClosedJaxpr,
    InconclusiveDimensionOperation,
    jaxpr_as_fun,
)
from gluonish._core.ir import checks
from gluonish._core.ir.array_type import ABSENT, ArrayType, Bundle, array_type
from gluonish._core.ir.jaxprs import count_primitives, primitives_of
from gluonish._core.ir.registry import Attrs, Op
from gluonish._core.ir.rounding import Edges, edges_of
from gluonish._core.ir.subnormals import holds_subnormals
from gluonish._core.ir.templates import Template, forget_templates, template_for
from gluonish._core.runtime import backend
from gluonish._core.runtime.device import Device, physical

T = TypeVar("T")


def key_type(device: Device) -> ArrayType:
    """The type of a random key's data."""
    return array_type((2,), np.dtype("uint32"), device)


class _Traced(NamedTuple):
    """A call's jaxpr, the shapes of its results, and its checks. Their status follows the results."""

    jaxpr: ClosedJaxpr
    results: Any
    checks: tuple[checks.Check, ...]


class Call:
    """An operator with its attributes and input types; making one checks them.

    It is data: the engine decides how it runs. Equal calls are one object (see ``specialize``).
    One that ``generalizes`` takes its types from a template, and is traced only if XLA is to run it.

    Attributes:
        operands: the types of its ``inputs``, less the random key that is the last if it draws.
        outputs: the types of its ``results``, and then of the new values of the inputs at ``writes``.
        is_bare: whether users get one array and not a list.
        is_checked: whether it can fail for the values in its arrays.
        captured: the traced block that it runs, if it does.
        graphs: that block, or the bodies of its loop or its branches.
        holds_graph: whether it has any.
        line: where the user made it, for errors that show only when it runs.
        facts: what other modules have worked out about it (see ``memoized``).
    """

    def __init__(
        self,
        op: Op,
        attrs: Attrs,
        inputs: Sequence[ArrayType],
        device: Device,
        is_tuned: bool = True,
        generalizes: bool = False,
    ) -> None:
        self.op, self.attrs, self.device, self._is_tuned = op, attrs, device, is_tuned
        self.physical = physical(device)
        self.draws = op.draws(attrs)
        self.writes = tuple(op.writes(attrs))
        self.captured: Any = attrs.get("captured")
        parts = [part.captured for part in attrs.get("subgraphs", ())]
        self.graphs = parts if self.captured is None else [self.captured]
        self.holds_graph = bool(self.graphs)
        self.states = op.states if self.captured is None else self.captured.states
        self.operands = tuple(inputs)
        self.inputs = (*inputs, key_type(device)) if self.draws else self.operands
        self._check_devices()
        self.holds_subnormals = any(map(holds_subnormals, attrs.values()))
        self.facts: dict[Any, Any] = {}
        self.outputs: tuple[ArrayType, ...]
        self.is_bare: bool
        self.is_checked: bool
        if (inferred := op.infer and op.infer(self.inputs, attrs)) is not None:
            self.outputs, self.is_bare = tuple(inferred), len(inferred) == 1
            self.is_checked = any(graph.is_checked for graph in self.graphs)
        elif generalizes and (found := self.template):
            like = found[0].call
            self.outputs = found[0].outputs(found[1])
            self.is_bare, self.is_checked = like.is_bare, like.is_checked
        else:
            results, self.is_checked = self._traced.results, bool(self._traced.checks)
            self.is_bare = not isinstance(results, tuple | list)
            self.outputs = tuple(map(self._type_of, [results] if self.is_bare else results))
        self.results = len(self.outputs) - len(self.writes)
        if self.writes:
            self.is_bare = self.results == 1
        self.line = ""
        self._is_inferred = inferred is not None
        self.needs_line = self.is_checked and not self._is_inferred
        self._by_line: dict[str, Call] = {}

    def at(self, line: str) -> Call:
        """This call as made on a line of the user's code. The two share their facts."""
        if line == self.line:
            return self
        if line not in self._by_line:
            placed = copy.copy(self)
            placed.line, placed.needs_line = line, False
            placed._by_line = {"": self}  # which keeps its identity for as long as this one lives
            self._by_line.setdefault(line, placed)
        return self._by_line[line]

    def _check_devices(self) -> None:
        for given in self.inputs:
            if given.physical not in (None, self.physical):
                raise MXNetError(
                    f"{self.label}: the inputs are on different devices.",
                    got=f"{self.device} and {given.device}",
                    fix=f"move one of them with .to_device({self.device})",
                )

    def _type_of(self, result: Any) -> ArrayType:
        if isinstance(result, tuple):
            return Bundle(result, self.device)
        return array_type(result.shape, result.dtype, self.device)

    @property
    def label(self) -> str:
        """The operator's name as users know it."""
        if isinstance(inner := self.attrs.get("call"), Call):
            return inner.label if self.op.name == "_saving" else f"{inner.label}_backward"
        return self.attrs["inner"].label if "inner" in self.attrs else self.op.label

    @property
    def template(self) -> tuple[Template, list[int]] | None:
        """The template that stands for it, if any can, with its own sizes."""
        if Template not in self.facts:
            self.facts[Template] = template_for(self)
        return self.facts[Template]

    def trace(self) -> _Traced:
        """Trace it for its own shapes, unless that has been done."""
        if _Traced not in self.facts:
            self.facts.setdefault(_Traced, self._trace([]))
        return self.facts[_Traced]

    _traced = property(trace)

    @property
    def _likeness(self) -> _Traced:
        """A trace with the primitives and the checks of its own, which may be its template's."""
        found = self.facts.get(Template)
        return found[0].call.trace() if found else self.trace()

    def _trace(self, found: list[checks.Check] | None) -> _Traced:
        raised: list[Exception] = []

        def apply(*inputs: Any) -> Any:
            try:
                return checks.collected(found, self.op.apply, inputs, self.attrs)
            except MXNetError as error:  # JAX would spend milliseconds on its traceback
                raised.append(error)
                return (), None

        trace = jax.make_jaxpr(apply, return_shape=True)
        try:
            passes = contextlib.nullcontext() if self._is_tuned else tuning.plain()
            with jax.enable_x64(True), backend.tracing(), passes:
                jaxpr, (results, status) = trace(*[given.abstract() for given in self.inputs])
            if raised:
                raise raised.pop()
            return _Traced(jaxpr, results, () if status is None else tuple(found or ()))
        except InconclusiveDimensionOperation:
            raise
        except (MXNetError, TypeError, ValueError, IndexError, ZeroDivisionError) as error:
            raise self._in_users_terms(error) from None
        except AttributeError:
            if ABSENT not in self.inputs:
                raise
            raise MXNetTypeError(
                f"{self.label}: an operand is None.", got=list(self.inputs)
            ) from None

    @property
    def jaxpr(self) -> ClosedJaxpr:
        """This call without its checks, in JAX's primitives, of the inputs that are not None."""
        return self._trace(None).jaxpr if self._traced.checks else self._traced.jaxpr

    @property
    def checked_jaxpr(self) -> ClosedJaxpr:
        """Like ``jaxpr``, with the checks. Its results are for ``finish``."""
        return self._traced.jaxpr

    @property
    def _checks(self) -> list[checks.Check]:
        origin = self.origin
        return [check.within(origin.label, origin.line) for check in self._traced.checks]

    @functools.cached_property
    def calls_back(self) -> bool:
        """Whether it runs Python code, which may raise anything."""
        if self._is_inferred and self.origin is self and not self.holds_graph:
            return False
        if found := self.facts.get(Template):
            return found[0].call.calls_back
        return any("callback" in name for name in primitives_of(self._traced.jaxpr.jaxpr))

    @functools.cached_property
    def edges(self) -> Edges:
        """Where XLA could merge its arithmetic with that of other calls, by their positions."""
        found = edges_of(self._traced.jaxpr)
        leaves = map(jax.tree.leaves, (given.abstract() for given in self.inputs))
        owners = [position for position, parts in enumerate(leaves) for _ in parts]
        # Residuals come last, and their readers are not followed.
        arrays = sum(type(given) is not Bundle for given in self.outputs)
        return Edges(
            [i for i in found.unrounded if i < arrays and self.outputs[i].is_float],
            found.sums,
            {owners[i] for i in found.used},
            {owners[i] for i in found.merging.union(*found.copied[arrays:])},
            [frozenset(owners[i] for i in copied) for copied in found.copied[:arrays]],
        )

    @property
    def unrounded(self) -> list[int]:
        """The positions of the outputs that end in arithmetic. A block's own nodes round theirs."""
        return self.edges.unrounded if self.captured is None else []

    def _in_users_terms(self, error: Exception) -> MXNetError:
        if isinstance(error, MXNetError):
            error.args = (f"{self.label}: {error.args[0]}",)
            vars(error).pop("__notes__", None)  # JAX's remark on its hidden frames
            return error.with_traceback(None)
        given = [repr(x) for x in self.operands]
        given += [f"{name}={value!r}" for name, value in self.attrs.items()]
        reason = str(error).partition("\n")[0]
        return MXNetError(f"{self.label}: {reason}", got=", ".join(given))

    def stage(self, *inputs: Any) -> Sequence[Any]:
        """Emit this call into the JAX trace in progress."""
        flat = self.stage_alone(*inputs)
        if self._traced.checks:
            *flat, number, value = flat
            checks.report(self._checks, checks.Status(number, value))
        return self._regroup(flat)

    def stage_alone(self, *inputs: Any) -> Sequence[Any]:
        """Emit this call as a whole program, whose results are for ``finish``."""
        return jaxpr_as_fun(self._traced.jaxpr)(*jax.tree.leaves(inputs))

    def finish(self, flat: Sequence[Any]) -> Sequence[Any]:
        """The outputs of a run of this call alone, or the error that its checks found."""
        if self.is_checked and self._likeness.checks:
            *flat, number, value = flat
            if number := int(number):
                raise self._checks[number - 1].failure(float(value))
        return self._regroup(flat)

    def _regroup(self, flat: Sequence[Any]) -> Sequence[Any]:
        if self.outputs and type(self.outputs[-1]) is Bundle:
            return [*flat[: len(self.outputs) - 1], tuple(flat[len(self.outputs) - 1 :])]
        return flat

    @property
    def origin(self) -> Call:
        """The call that this one differentiates, or else itself."""
        inner = self.attrs.get("call")
        return inner.origin if isinstance(inner, Call) else self

    @functools.cached_property
    def block(self) -> Any:
        """The captured block that this call runs or differentiates, if any."""
        return self.origin.captured

    @functools.cached_property
    def size(self) -> int:
        """About how many JAX primitives this call amounts to. It is not traced to find that out."""
        if self.origin is not self:
            return 2 * self.attrs["call"].size
        if self.captured is not None:
            return self.captured.size
        if self.holds_graph:  # JAX and XLA go over the body of a loop or a branch several times
            return 3 * sum(graph.size for graph in self.graphs)
        if self._is_inferred:
            return len(self.inputs)
        found = self.template
        return (found[0].call if found else self)._primitives

    @functools.cached_property
    def _primitives(self) -> int:
        return count_primitives(self._traced.jaxpr.jaxpr)

    def __repr__(self) -> str:
        return f"{self.op.name}{list(self.inputs)} -> {list(self.outputs)}"


def memoized(function: Callable[[Call], T]) -> Callable[[Call], T]:
    """A function of a call that runs once for each. Its result is kept for as long as the call is."""

    @functools.wraps(function)
    def look_up(call: Call) -> T:
        try:
            return call.facts[function]
        except KeyError:
            pass
        return call.facts.setdefault(function, function(call))

    return look_up


def memoized_by_line(function: Callable[[Call], T]) -> Callable[[Call], T]:
    """``memoized``, for a result that may raise errors which name the call's line."""

    @functools.wraps(function)
    def look_up(call: Call) -> T:
        key = function, call.line
        return call.facts[key] if key in call.facts else call.facts.setdefault(key, function(call))

    return look_up


@memoized
def untuned(call: Call) -> Call:
    """A call that computes the same with no pass run on the graphs that it holds, so with no kernel.

    It is not for calls that save or take residuals, which differ between the two.
    """
    inner = {name: untuned(x) for name, x in call.attrs.items() if name == "call"}
    if not call.origin.holds_graph:
        return call
    return Call(call.op, {**call.attrs, **inner}, call.operands, call.device, is_tuned=False)


_MAX_RECENT = 8192
# Recent calls are held strongly. An older one keeps its identity while a program refers to it.
_recent: dict[Any, Call] = {}
_alive: weakref.WeakValueDictionary[Any, Call] = weakref.WeakValueDictionary()
_interceptor: contextvars.ContextVar[Any] = contextvars.ContextVar("interceptor", default=None)


@contextlib.contextmanager
def intercepted(intercept: Callable[..., Call | None] | None) -> Iterator[None]:
    """A ``with`` block in which ``intercept`` is asked first for each call that is new."""
    token = _interceptor.set(intercept)
    try:
        yield
    finally:
        _interceptor.reset(token)


def specialize(
    op: Op,
    attrs: Attrs,
    inputs: Sequence[ArrayType],
    device: Device | None = None,
    generalizes: bool = True,
) -> Call:
    """The call of ``op`` on such inputs, on ``device`` or else on that of its first array."""
    # 2 and 2.0 are equal as keys, but not as attributes.
    values = attrs.values()
    key = (
        (op, device, *inputs, *attrs, *values, *map(type, values))
        if attrs
        else (op, device, *inputs)
    )
    try:
        return _recent[key]
    except KeyError:
        pass
    except TypeError:
        frozen = {name: _freeze(name, value) for name, value in attrs.items()}
        return specialize(op, frozen, inputs, device, generalizes)
    if (intercept := _interceptor.get()) and (call := intercept(op, attrs, inputs, device)):
        return call
    call = _alive.get(key)
    if call is None:
        device = device or next(given.device for given in inputs if given.device is not None)
        frozen = {name: _freeze(name, value) for name, value in attrs.items()}
        call = _alive.setdefault(key, Call(op, frozen, inputs, device, generalizes=generalizes))
    if len(_recent) >= _MAX_RECENT:
        _recent.clear()
    _recent[key] = call
    return call


def _freeze(name: str, value: Any) -> Any:
    """An attribute as plain, hashable Python data."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if type(value) in (list, tuple):
        return tuple(_freeze(name, item) for item in value)
    try:
        hash(value)
    except TypeError:
        raise MXNetTypeError(
            f"{name} must be a plain Python value, such as a number or a tuple.",
            got=type(value).__name__,
        ) from None
    return value


def forget_calls() -> None:
    """Drop the calls that nothing else refers to, with their executables."""
    _recent.clear()
    forget_templates()
    gc.collect()  # a call's routines refer to it
