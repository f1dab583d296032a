"""The operator registry: each operator is one pure JAX function, declared once."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import jax.numpy as jnp

from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.random_bits import as_key
from gluonish._core.ir.traits import (
    Attrs as Attrs,
    ByDialect,
    Dtypes,
    FullIf,
    Kind,
    Precision,
    ShapeRule,
)


@versioned
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Op:
    """A pure function of arrays (positional) and static attributes (keyword-only).

    An input may also be None, or a Python number, which arrives as a weakly typed scalar and
    can change from call to call without a new compilation. The result is an array or a tuple.

    Attributes:
        name: its name in saved graphs.
        kind: the pattern of its computation.
        precision: what it runs in under mixed precision.
        indices: the positions of the inputs that are positions or lengths. They may come as
            floats, and are never rounded to half precision, which cannot count far.
        modal: whether it takes ``training=``, which the engine fills in.
        draws: how many random keys it uses, given its attributes. If any, it takes ``key=``.
        writes: the positions of the inputs that it updates, given its attributes. It returns
            their new values after its results, and no gradient flows through those.
        states: the positions of running statistics, which have no gradient even when only read.
        keeps_residuals: whether it is too costly to run again for a later backward pass.
        is_foreign: whether its function runs users' JAX code, which is given no symbolic sizes.
        prepacks: whether it rearranges weights, so that its results are kept until they change.
        fills_spare_room: whether it gives its first input, changed only where nothing has meaning yet.
            A program that fails need not undo that.
        fixed_shapes: whether it needs every size as an integer, so that none can be symbolic.
        infer: its output types from ``(input types, attributes)``, to spare tracing it, or None
            where it must be traced after all.

    The rest is what a Symbol must know before there are arrays. Here the attributes are the arguments
    that were given to the ``nd`` function of the same name, without its defaults.

    Attributes:
        aliases: its other names in saved graphs.
        optional_inputs: when it has each input that no ``no_bias`` or ``use_length`` switches.
        outputs: the names of its outputs, or a function of the attributes that gives them.
        same_shape: the inputs that have the first output's shape. The lone input of an elementwise
            operator need not be listed.
        input_shapes: the shapes of its weights, labels and states. Those of its outputs need no
            rule, since running it on placeholders gives them.
        dtypes: how its dtypes follow from one another, or a function of the attributes that tells.
    """

    name: str
    fn: Callable[..., Any]
    kind: Kind = Kind.OTHER
    precision: Precision | ByDialect | FullIf = Precision.WIDEST
    indices: tuple[int, ...] = ()
    modal: bool = False
    draws: Callable[[Attrs], int] = lambda attrs: 0
    writes: Callable[[Attrs], Sequence[int]] = lambda attrs: ()
    states: tuple[int, ...] = ()
    keeps_residuals: bool = False
    is_foreign: bool = False
    prepacks: bool = False
    fills_spare_room: bool = False
    fixed_shapes: bool = False
    infer: Callable[[Sequence[ArrayType], Attrs], Sequence[ArrayType] | None] | None = None

    aliases: tuple[str, ...] = ()
    optional_inputs: Mapping[str, Callable[[Attrs], bool]] = dataclasses.field(default_factory=dict)
    outputs: Sequence[str] | Callable[[Attrs], Sequence[str]] = ("output",)
    same_shape: Container[int] = ()
    input_shapes: ShapeRule | None = None
    dtypes: Dtypes | Callable[[Attrs], Dtypes] = Dtypes()  # noqa: RUF009

    @property
    def label(self) -> str:
        """Its name as users know it, for messages."""
        return unprefixed(self.name).lstrip("_")

    def __call__(self, *inputs: Any, **attrs: Any) -> Any:
        """Apply the function to JAX arrays, as one operator does to build on another."""
        return self.fn(*inputs, **attrs)

    def apply(self, inputs: Sequence[Any], attrs: Attrs) -> Any:
        """Apply the function to a node's inputs, whose last is the key data if it draws any."""
        inputs = [x if x is None or type(x) is tuple else jnp.asarray(x) for x in inputs]
        if self.draws(attrs):
            return self.fn(*inputs[:-1], key=as_key(inputs[-1]), **attrs)
        return self.fn(*inputs, **attrs)

    def __repr__(self) -> str:
        return f"<operator {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return lookup, (self.name,)


OPERATORS: dict[str, Op] = {}
ALIASES: dict[str, str] = {}  # the name that each stands for


def op(name: str, **traits: Any) -> Callable[[Callable[..., Any]], Op]:
    """Register the decorated function as the operator ``name``; ``traits`` are ``Op``'s fields."""

    def register(fn: Callable[..., Any]) -> Op:
        if name in OPERATORS:
            raise ValueError(f"the operator {name} is already defined")
        OPERATORS[name] = Op(name, fn, **traits)
        register_aliases(OPERATORS[name])
        return OPERATORS[name]

    return register


def register_aliases(operator: Op) -> None:
    """Make the operator's aliases stand for its name."""
    ALIASES.update(dict.fromkeys(operator.aliases, operator.name))


@tagged("gluonish:operator")
def lookup(name: str) -> Op:
    """The operator registered as ``name``."""
    return OPERATORS[name]


def unprefixed(name: str) -> str:
    """An operator's name without the prefix that saved graphs give those of ``np`` and ``npx``."""
    return name.removeprefix("_npi_").removeprefix("_npx_").removeprefix("_np_")


def one_key(attrs: Attrs) -> int:
    """The ``draws`` of an operator that is always random."""
    return 1
