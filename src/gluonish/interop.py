"""JAX functions as operators. ``Block.functional`` and ``Optimizer.as_optax`` go the other way."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.state import thread
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.foreign import call_as_jax_would

__all__ = ["as_operator"]


def as_operator(
    function: Callable[..., Any] | None = None, *, random: bool = False, modal: bool = False
) -> Callable[..., Any]:
    """Make a pure JAX function into an operator on gluonish arrays; it also serves as a decorator.

    The operator is differentiated by JAX, works in hybridized blocks, and is compiled with the
    rest of the step. Its positional arguments are arrays, numbers, or pytrees of them, and reach
    the function as tracers. Its keyword arguments are static, so must be hashable. It may return
    any pytree of arrays.

    Args:
        random: pass the function ``key=``, a new JAX key that follows ``random.seed``.
        modal: pass the function ``training=``, which is ``autograd.is_training()``.
    """
    if function is None:
        return functools.partial(as_operator, random=random, modal=modal)
    if not callable(function):
        raise MXNetTypeError("as_operator takes a function.", got=type(function).__name__)
    # The structure of the result is learnt when a call is traced, and looked up when it is replayed.
    structures: dict[Any, Any] = {}

    def flat(*inputs: Any, tree: Any, static: Any, **given: Any) -> list[Any]:
        def call(*leaves: Any) -> Any:
            return function(*tree.unflatten(leaves), **{k: x for k, _, x in static}, **given)

        try:
            results, structure = jax.tree.flatten(call_as_jax_would(call, inputs))
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise MXNetError(
                "the function needs the value of a positional argument, which is traced.",
                got=str(error).partition("\n")[0],
                fix="pass axes, sizes and switches by keyword, and use jnp.where in place of if",
            ) from None
        structures[tree, static, given.get("training"), *(x.shape for x in inputs)] = structure
        return [jnp.asarray(x) for x in results]

    name = getattr(function, "__name__", type(function).__name__)
    operator = Op(
        name, flat, draws=lambda attrs: int(random), keeps_residuals=True, is_foreign=True
    )

    def apply(*args: Any, **kwargs: Any) -> Any:
        leaves, tree = jax.tree.flatten(args)
        mode = {"training": kwargs.pop("training", thread.state.training)} if modal else {}
        static = tuple((key, type(x), _hashable(key, x)) for key, x in kwargs.items())
        results = invoke(operator, *leaves, tree=tree, static=static, **mode)
        shapes = (getattr(x, "shape", ()) for x in leaves)
        return structures[tree, static, mode.get("training"), *shapes].unflatten(results)

    return functools.wraps(function, updated=())(apply)


def _hashable(name: str, value: Any) -> Any:
    if type(value) in (list, tuple):
        return tuple(_hashable(name, item) for item in value)
    if isinstance(value, Array) or not isinstance(value, Hashable):
        raise MXNetTypeError(
            f"the keyword argument {name} is static, so must be a plain value.",
            got=type(value).__name__,
            fix="pass arrays by position",
        )
    return value
