"""Tracing an operator once for all the shapes that its code treats alike.

A template is a call whose sizes are symbolic (``sizes.py``). A new call that meets its guards takes its
output types from it, and runs its jaxpr in the first tier. That takes microseconds, and a trace
milliseconds.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

from gluonish._core.base.threads import fork_safe_lock
from gluonish._core.ir.array_type import ArrayType, Bundle, array_type
from gluonish._core.ir.sizes import Guards

if TYPE_CHECKING:
    from gluonish._core.ir.call import Call

# The attributes that hold sizes, and the fields of named tuples that do. Other integers are fixed.
_SIZES = frozenset(
    "a count depth height input_dim k length newshape num num_filter num_hidden output_dim "  # noqa: SIM905
    "pad_width repeats reps rows shape size sizes width".split()
)
_MOST_INPUTS = 32  # with more, their number changes as often as their shapes
_MOST_TEMPLATES = 24  # of one family
_MOST_FAILURES = 2


class Template:
    """A call with symbolic sizes, and the test of whether it stands for a call of its family.

    Attributes:
        shapes: for that call's sizes, the shapes of its outputs; None if a guard fails.
    """

    def __init__(self, call: Call) -> None:
        self.guards = Guards()
        with self.guards.in_use():
            self.call = _Generalizer(self.guards).call(call)
            self.call.trace()
        self.shapes = self.guards.guarded([x.shape for x in self.call.outputs])

    def outputs(self, sizes: Sequence[int]) -> tuple[ArrayType, ...]:
        """The types of the outputs of a call that it stands for."""
        pairs = zip(self.shapes(*sizes), self.call.outputs, strict=True)
        return tuple([array_type(shape, x.dtype, x.device) for shape, x in pairs])


class _Family:
    """The templates of the calls that differ in their sizes alone, the newest first."""

    def __init__(self) -> None:
        self.templates: list[Template] = []
        self.failures = 0

    def find(self, sizes: Sequence[int]) -> Template | None:
        for template in self.templates:
            try:
                if template.shapes(*sizes) is not None:
                    return template
            except ArithmeticError:
                pass
        return None


class _UntraceableError(Exception):
    """A call has something that cannot be made symbolic."""


_family: Callable[[Hashable], _Family] = functools.lru_cache(4096)(lambda key: _Family())
_tracing = fork_safe_lock()


def template_for(call: Call) -> tuple[Template, list[int]] | None:
    """The template of a call, with the call's sizes; None if it must be traced for its own shapes."""
    sizes: list[int] = []
    try:
        family = _family(_pattern(call, sizes))
    except _UntraceableError:
        return None
    if (template := family.find(sizes)) is None and family.failures < _MOST_FAILURES:
        with _tracing:  # so that threads which meet one shape together trace it once
            template = family.find(sizes) or _add(family, call, sizes)
    return None if template is None else (template, sizes)


def _add(family: _Family, call: Call, sizes: Sequence[int]) -> Template | None:
    try:
        template = Template(call)
    except Exception:  # some code cannot take symbols, or the call is wrong
        call.trace()  # which raises in that case
        family.failures += 1
        return None
    family.templates = [template, *family.templates[: _MOST_TEMPLATES - 1]]
    return template


def forget_templates() -> None:
    """Drop the templates that no call refers to."""
    _family.cache_clear()  # type: ignore[attr-defined]


def _pattern(call: Call, sizes: list[int]) -> Hashable:
    """What a call is apart from its sizes, which are added to ``sizes``."""
    if call.op.is_foreign or call.holds_graph or len(call.inputs) > _MOST_INPUTS:
        raise _UntraceableError
    parts: list[Any] = [call.op, call.device, *[_type_pattern(x, sizes) for x in call.operands]]
    for name, value in call.attrs.items():
        parts += name, _attribute_pattern(name, value, type(call), sizes)
    return tuple(parts)


def _type_pattern(given: ArrayType, sizes: list[int]) -> Hashable:
    if given.device is None:
        return given
    if type(given) is Bundle or type(given.size) is not int:  # as in an export
        raise _UntraceableError
    sizes += given.shape
    return given.dtype, len(given.shape), given.device


def _attribute_pattern(name: str, value: Any, call_type: type, sizes: list[int]) -> Any:
    kind = type(value)
    if kind is int and value > 1 and name in _SIZES:
        sizes.append(value)
        return int
    if isinstance(value, tuple):
        names = getattr(value, "_fields", None) or [name] * len(value)
        pairs = zip(names, value, strict=True)
        return kind, *[_attribute_pattern(*pair, call_type, sizes) for pair in pairs]
    if kind is ArrayType:
        return _type_pattern(value, sizes)
    return _pattern(value, sizes) if kind is call_type else (kind, value)


class _Generalizer:
    """Makes the sizes of a call symbolic, in the order in which ``_pattern`` lists them."""

    def __init__(self, guards: Guards) -> None:
        self._guards = guards

    def call(self, call: Call) -> Call:
        inputs = list(map(self._type, call.operands))
        attrs = {name: self._attribute(name, x, type(call)) for name, x in call.attrs.items()}
        return type(call)(call.op, attrs, inputs, call.device)

    def _type(self, given: ArrayType) -> ArrayType:
        if given.device is None:
            return given
        return ArrayType(tuple(map(self._guards.size, given.shape)), given.dtype, given.device)

    def _attribute(self, name: str, value: Any, call_type: type) -> Any:
        kind = type(value)
        if kind is int and value > 1 and name in _SIZES:
            return self._guards.size(value)
        if isinstance(value, tuple):
            names = getattr(value, "_fields", None) or [name] * len(value)
            items = [self._attribute(*pair, call_type) for pair in zip(names, value, strict=True)]
            return getattr(kind, "_make", kind)(items)
        if kind is ArrayType:
            return self._type(value)
        return self.call(value) if kind is call_type else value
