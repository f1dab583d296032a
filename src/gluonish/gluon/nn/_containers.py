"""Layers that hold other blocks, or a function."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from gluonish import ndarray as nd, numpy as np, numpy_extension as npx
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, users_stack_level
from gluonish._core.base.pickling import tagged
from gluonish.gluon._operands import in_classic, is_np
from gluonish.gluon.block import Block, HybridBlock
from gluonish.name import NameManager


class _Stack(Block):
    """Blocks that run one after another. A tuple or list of results becomes several arguments."""

    def add(self, *blocks: Block) -> None:
        """Append blocks."""
        for block in blocks:
            self.register_child(block)

    def forward(self, x: Any, *args: Any) -> Any:
        for block in self._children.values():
            x, args = block(x, *args) if args else block(x), ()
            if isinstance(x, (list, tuple)):
                x, *args = x  # type: ignore[assignment]
        return (x, *args) if args else x

    def __getitem__(self, key: int | slice) -> Any:
        chosen = list(self._children.values())[key]
        if not isinstance(chosen, list):
            return chosen
        with NameManager():  # a slice uses up no generated name
            part = self._emptied()
        part._name_after(self)
        part.add(*chosen)
        return part

    def _emptied(self) -> _Stack:
        return type(self)()

    def __len__(self) -> int:
        return len(self._children)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._children.values())


class Sequential(_Stack):
    """Runs its blocks in the order in which they were added.

    ``add`` appends blocks, and a subscript gives one of them, or a slice as a new sequence.

    Shape:
        From the first block's input to the last one's output.

    Examples:
        >>> net = nn.Sequential()
        >>> net.add(nn.Dense(8, activation="relu"), nn.Dense(2))
        >>> net.initialize()
        >>> net(np.ones((4, 5))).shape
        (4, 2)
        >>> len(net), net[0].weight.shape
        (2, (8, 5))
    """

    def hybridize(self, active: bool = True, *args: Any, **kwargs: Any) -> None:
        """Hybridize every ``HybridBlock`` below, each on its own."""
        could_be_hybrid = self._children and all(isinstance(x, HybridBlock) for x in self)
        if active and could_be_hybrid and not isinstance(self, HybridBlock):
            message = "every block of this Sequential is hybrid, so a HybridSequential is quicker"
            warnings.warn(message, stacklevel=users_stack_level())
        super().hybridize(active, *args, **kwargs)


class HybridSequential(_Stack, HybridBlock):
    """Runs its blocks in the order in which they were added, and can be hybridized.

    ``add`` appends blocks, and a subscript gives one of them, or a slice as a new sequence.

    Shape:
        From the first block's input to the last one's output.

    Examples:
        >>> net = nn.HybridSequential()
        >>> net.add(nn.Dense(8, activation="relu"), nn.Dense(2))
        >>> net.initialize()
        >>> net(np.ones((4, 5))).shape
        (4, 2)
        >>> len(net), net[0].weight.shape
        (2, (8, 5))
    """

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        return HybridSequential.forward(self, x, *args)


class _Branches(_Stack):
    """Blocks that run side by side."""

    def __init__(self, axis: int = -1, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        self.axis = axis

    def forward(self, x: Any) -> Any:  # type: ignore[override]
        return np.concatenate(self._branches(x), self.axis)

    def _branches(self, x: Any) -> list[Any]:
        if not self._children:
            raise MXNetValueError("there is nothing to concatenate.", fix="add() blocks first")
        return [block(x) for block in self._children.values()]

    def _emptied(self) -> _Stack:
        return type(self)(self.axis)


class Concatenate(_Branches, Sequential):
    """Gives the same input to each of its blocks, and joins their results along ``axis``.

    Args:
        axis: that along which the results are joined.

    Shape:
        The blocks' results must agree on all other axes.

    Examples:
        >>> net = nn.Concatenate(axis=1)
        >>> net.add(nn.Dense(3), nn.Identity())
        >>> net.initialize()
        >>> net(np.ones((4, 5))).shape
        (4, 8)
    """


class HybridConcatenate(_Branches, HybridSequential):
    """Gives the same input to each of its blocks and joins their results; can be hybridized.

    Args:
        axis: that along which the results are joined.

    Shape:
        The blocks' results must agree on all other axes.

    Examples:
        >>> net = nn.HybridConcatenate(axis=1)
        >>> net.add(nn.Dense(3), nn.Identity())
        >>> net.initialize()
        >>> net(np.ones((4, 5))).shape
        (4, 8)
    """

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.concat, *self._branches(x), dim=self.axis)


class Identity(HybridBlock):
    """Returns its input, as the shortcut among the branches of a ``HybridConcatenate``.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.Identity()(np.array([1, 2])))
        [1. 2.]
    """

    def forward(self, x: Any) -> Any:
        return x

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x


@tagged("gluonish.gluon.nn:named function")
class _Named:
    """The function of this name for the class of the input, or else for the other class."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def find(self, *namespaces: Any) -> Any:
        found = (getattr(namespace, self.__name__, None) for namespace in namespaces)
        return next(filter(callable, found), None)

    def __call__(self, x: Any, *args: Any) -> Any:
        function = self.find(np, npx, nd) if isinstance(x, np.ndarray) else self.find(nd, np, npx)
        return function(x, *args)


class _Function(Block):
    """A function, or the name of one, as a block."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        named = _Named(function) if isinstance(function, str) else None
        self._func: Any = named or function
        expected = "a function, or the name of one in np, npx or nd"
        if named and not named.find(np, npx, nd):
            problem = f"{type(self).__name__}: unknown function."
            raise MXNetAssertionError(problem, expected=expected, got=repr(function))
        if not callable(self._func):
            problem = f"{type(self).__name__}: bad function."
            raise MXNetValueError(problem, expected=expected, got=repr(function))
        self._func_name = getattr(self._func, "__name__", type(function).__name__)

    def forward(self, *args: Any) -> Any:
        return self._func(*args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


class Lambda(_Function):
    """Wraps a function of arrays, or the name of one such as ``"tanh"``, as a block.

    Args:
        function: that function, or the name of one in ``np``, ``npx`` or ``nd``.

    Shape:
        As the function has it.

    Examples:
        >>> print(nn.Lambda(lambda x: x * x)(np.array([1, 2, 3])))
        [1. 4. 9.]
    """


class HybridLambda(_Function, HybridBlock):
    """Wraps a function of arrays, or the name of one, as a block that can be hybridized.

    A function in the style of 1.x, ``lambda F, x: F.tanh(x)``, gets ``nd`` first.

    Args:
        function: that function, or the name of one in ``np``, ``npx`` or ``nd``.

    Shape:
        As the function has it.

    Examples:
        >>> print(nn.HybridLambda(lambda x: x * x)(np.array([1, 2, 3])))
        [1. 4. 9.]
    """

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(function, prefix)
        self._takes_namespace = not isinstance(function, str) and _takes_namespace(function)

    def forward(self, *args: Any) -> Any:
        return self._func(nd, *args) if self._takes_namespace else self._func(*args)

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        if isinstance(self._func, _Named):
            if is_np(x) or not self._func.find(F):
                function = self._func.find(F.np, F.npx)
                if function is not None:
                    return function(x, *args)
            return in_classic(self._func.find(F), x, *args)
        return self._func(F, x, *args) if self._takes_namespace else self._func(x, *args)


def _takes_namespace(function: Callable[..., Any]) -> bool:
    """Whether the first parameter is called F or, in the 1.9 dialect, could be anything else."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # some built-in functions have no signature
        return False
    if parameters and parameters[0].name == "F":
        return True
    return is_legacy() and len(parameters) > 1 and parameters[1].default is inspect.Parameter.empty
