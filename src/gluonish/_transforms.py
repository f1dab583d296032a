"""The transforms of functions that ``autograd`` offers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gluonish._arrays.transforms.batching import mapped
from gluonish._arrays.transforms.differentiation import jacobian_of, pushed
from gluonish._core.base.errors import MXNetTypeError
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.transforms import RESHAPE

Function = Callable[..., Any]


def vmap(
    function: Function, in_axes: int | Sequence[int | None] = 0, out_axes: int = 0
) -> Function:
    """Turn a function of one sample into one of a batch, which gives what a loop would, stacked.

    Args:
        function: a function of arrays or a block. It runs once for each call, and cannot read values.
        in_axes: the axis to map over, or one for each positional argument, with None for one that all
            samples share. An argument may be a list, tuple or dict. Keywords are shared.
        out_axes: where that axis goes in the results.

    Returns:
        The function of the batch.

    Examples:
        >>> print(
        ...     autograd.vmap(np.dot, in_axes=(0, None))(
        ...         np.array([[1, 2], [3, 4]]), np.array([1, 10])
        ...     )
        ... )
        [21. 43.]
    """
    return lambda *args, **kwargs: mapped(function, args, kwargs, in_axes, out_axes)


def jvp(function: Function, primals: Any, tangents: Any, wrt: Any = None) -> tuple[Any, Any]:
    """A function's result, and its derivative in one direction, by forward differentiation.

    Args:
        function: a function of arrays, or a block.
        primals: its one argument, or a tuple or list of them.
        tangents: the direction: an array like each of those that ``wrt`` selects.
        wrt: as for ``jacobian``; by default all the arguments.

    Returns:
        The result, and the derivative in its form.

    Examples:
        >>> print(*autograd.jvp(lambda x: x * x, np.array([1, 2]), np.array([1, 0])))
        [1. 4.] [2. 0.]
    """
    args = tuple(primals) if isinstance(primals, tuple | list) else (primals,)
    wrt = tuple(range(len(args))) if wrt is None else wrt
    return pushed(function, args, tangents, wrt)


def jacobian(function: Function, wrt: Any = 0) -> Function:
    """All first derivatives of a function. For one with a scalar result, that is its gradient.

    Args:
        function: a function of arrays, or a block.
        wrt: the position of an argument, or a tuple of positions. Or a block or a dict of parameters,
            of which those that are learnt count; or arrays that the function reads.

    Returns:
        A function of the same arguments. For each output ``y`` and each ``x`` of ``wrt``, nested in that
        order, it gives an array of shape ``(*y.shape, *x.shape)``. A block's are in a dict by path.

    Examples:
        >>> print(autograd.jacobian(lambda x: x * x.sum())(np.array([1, 2])))
        [[4. 1.]
         [2. 5.]]
    """
    return lambda *args, **kwargs: jacobian_of(function, args, kwargs, wrt)


def hessian(function: Function, wrt: Any = 0) -> Function:
    """All second derivatives of a function: the ``jacobian`` of its ``jacobian``.

    Args:
        function, wrt: as for ``jacobian``.

    Returns:
        A function that gives arrays of shape ``(*y.shape, *x.shape, *x.shape)``.

    Examples:
        >>> print(autograd.hessian(lambda x: (x**3).sum())(np.array([1, 2])))
        [[ 6.  0.]
         [ 0. 12.]]
    """
    return jacobian(jacobian(function, wrt), wrt)


def per_sample_grad(loss: Function, wrt: Any) -> Function:
    """The gradient of each sample's own loss, for a whole batch at once.

    Args:
        loss: a function of a batch, such as ``lambda x, y: loss_fn(net(x), y)``. It is given each
            sample as a batch of one, and its result is summed.
        wrt: as for ``jacobian``; usually the network.

    Returns:
        A function of the batch's arrays. Each gradient that it gives has the samples as a first axis.

    Examples:
        >>> net = nn.Dense(1, in_units=2)
        >>> net.initialize()
        >>> print(autograd.per_sample_grad(net, net)(np.array([[1, 2], [3, 4]]))["weight"][:, 0])
        [[1. 2.]
         [3. 4.]]
    """

    def total(*sample: Any, **kwargs: Any) -> Any:
        batch = nests.map_arrays(lambda x: invoke(RESHAPE, x, shape=(1, *x._type.shape)), sample)
        if not isinstance(found := loss(*batch, **kwargs), Array):
            raise MXNetTypeError("the loss must be one array.", got=type(found).__name__)
        return invoke(RESHAPE, found.sum(), shape=())  # type: ignore[attr-defined]

    return vmap(jacobian(total, wrt))
