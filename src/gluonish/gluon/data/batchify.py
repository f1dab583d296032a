"""Ways to make one batch from a list of samples, for ``DataLoader(batchify_fn=...)``.

``use_shared_mem`` told MXNet where to allocate, and changes nothing here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import (
    MXNetAssertionError,
    MXNetTypeError,
    MXNetValueError,
    UnsupportedError,
)
from gluonish._core.base.pickling import versioned
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.tracing.array import Array, adopt

__all__ = ["Append", "AsList", "Group", "Pad", "Stack"]


def _values(sample: Any) -> np.ndarray:
    """A sample's numbers in NumPy, for reading only."""
    if isinstance(sample, Array):
        array: Any = sample
        return array._host() if array.stype == "default" else array.asnumpy()
    values = np.asarray(sample)
    if values.dtype.kind in "OSU":
        raise MXNetTypeError(
            "a sample cannot be put in a batch.",
            expected="arrays or numbers, or tuples or dicts of them",
            got=repr(sample)[:80],
            fix="convert it in a transform, or pass batchify_fn=, such as batchify.AsList()",
        )
    return values


def _beside(values: np.ndarray, sample: Any) -> Any:
    """New NumPy data as an array, on the sample's device if it has one."""
    device = sample.device if hasattr(sample, "asnumpy") else None
    return adopt(values.astype(as_dtype(values.dtype), copy=False), device)


def _check_alike(what: str, found: Sequence[Any], fix: str) -> None:
    for position, other in enumerate(found):
        if other != found[0]:
            raise MXNetValueError(
                f"the samples of a batch differ in {what}.",
                got=f"{found[0]} at position 0, and {other} at position {position}",
                fix=fix,
            )


def _by_key(samples: Sequence[Any], needed: Iterable[Any] = ()) -> dict[Any, list[Any]]:
    _check_alike("keys", [set(sample) for sample in samples], "give them all the same keys")
    if missing := [key for key in needed if key not in samples[0]]:
        raise MXNetValueError(f"the samples have no {missing[0]!r}.", got=list(samples[0]))
    return {key: [sample[key] for sample in samples] for key in samples[0]}


def _stack(samples: Sequence[Any], records: tuple[type, ...]) -> Any:
    """Stack samples; field by field if they are dicts, or of the classes in ``records``."""
    if not len(samples):
        raise MXNetValueError("a batch needs at least one sample.")
    first = samples[0]
    if isinstance(first, records):
        _check_alike("length", list(map(len, samples)), "pass batchify_fn=batchify.Pad()")
        return [_stack(field, records) for field in zip(*samples, strict=True)]
    if isinstance(first, Mapping):
        return {key: _stack(field, records) for key, field in _by_key(samples).items()}
    if isinstance(first, str | bytes):
        return list(samples)
    parts = list(map(_values, samples))
    fix = "resize or crop them to one size, or pass batchify_fn=batchify.Pad()"
    _check_alike("shape", [part.shape for part in parts], fix)
    return _beside(np.array(parts, order="C"), first)


@versioned
class Stack:
    """Stacks samples of one shape along a new first axis.

    Tuples, lists and dicts are stacked field by field. Strings are gathered in a list.

    Args:
        use_shared_mem: tuned MXNet, and changes nothing here.

    Shape:
        ``n`` samples of one shape, to ``(n, *shape)``.

    Examples:
        >>> print(batchify.Stack()([np.array([1, 2]), np.array([3, 4])]))
        [[1. 2.]
         [3. 4.]]
    """

    def __init__(self, use_shared_mem: bool = False) -> None:
        pass

    def __call__(self, data: Sequence[Any]) -> Any:
        return _stack(data, (tuple, list))


@versioned
class Pad:
    """Pads samples at the end of each axis to the largest of them, and stacks them.

    Dicts, such as a tokenized dataset's rows, give a dict: arrays and lists are padded key by key,
    numbers are stacked, and strings are gathered in a list.

    Args:
        val: the padding; 0 if None. For dicts it may be a dict, in which a key that is missing has 0.
        dtype: that of what is padded; by default that of the samples.
        round_to: pad each axis on to a multiple of this number. Or, given several lengths (such as
            ``BucketSampler.bounds``), pad the first axis to the least of them that fits.
        use_shared_mem: tuned MXNet, and changes nothing here.

    Shape:
        ``n`` samples with equally many axes, to ``(n, *the largest sizes)``.

    Examples:
        >>> print(batchify.Pad(val=-1)([[1, 2, 3], [4]]))
        [[ 1  2  3]
         [ 4 -1 -1]]
    """

    def __init__(
        self,
        val: float | Mapping[Any, float] | None = None,
        dtype: DTypeLike = None,
        round_to: int | Sequence[int] | None = None,
        use_shared_mem: bool = False,
    ) -> None:
        if round_to is not None and np.min(round_to) < (0 if np.ndim(round_to) else 1):
            raise MXNetValueError("bad round_to.", expected="positive lengths", got=round_to)
        self._pad_val = 0 if val is None else val
        self._dtype = None if dtype is None else as_dtype(dtype)
        self._round_to = round_to

    def _rounded(self, shape: list[int]) -> list[int]:
        step: Any = self._round_to
        if step is None:
            return shape
        if not np.ndim(step):
            return [-(-size // step) * step for size in shape]
        if shape[0] > max(step):
            raise MXNetValueError(
                "a sample is too long.", expected=f"at most {max(step)}", got=shape[0]
            )
        return [min(bound for bound in step if bound >= shape[0]), *shape[1:]]

    def __call__(self, data: Sequence[Any]) -> Any:
        val = self._pad_val
        if not isinstance(data[0], Mapping):
            if isinstance(val, Mapping):
                raise MXNetTypeError("a dict of values is for samples that are dicts.")
            return self._padded(data, val)
        fields = _by_key(data, val if isinstance(val, Mapping) else ())
        values = val if isinstance(val, Mapping) else dict.fromkeys(fields, val)
        return {key: self._field(field, values.get(key, 0)) for key, field in fields.items()}

    def _field(self, data: list[Any], val: Any) -> Any:
        firsts = (x[0] if isinstance(x, list | tuple) and x else x for x in data)
        if any(isinstance(x, str | bytes) for x in firsts):
            return data
        if isinstance(data[0], Mapping) or not np.ndim(_values(data[0])):
            return _stack(data, ())
        return self._padded([list(x) if type(x) is tuple else x for x in data], val)

    def _padded(self, data: Sequence[Any], val: Any) -> Any:
        if isinstance(data[0], tuple) or not np.ndim(_values(data[0])):
            raise UnsupportedError(
                "Pad takes one array or list for each sample.",
                got=type(data[0]).__name__,
                fix="for samples with several fields, use Group(Pad(), Stack(), ...)",
            )
        parts = list(map(_values, data))
        _check_alike("number of axes", [part.ndim for part in parts], "reshape them in a transform")
        shape = self._rounded(np.max([part.shape for part in parts], axis=0).tolist())
        # An empty list is float64 to NumPy, which must not decide for a batch of token ids.
        dtypes = {part.dtype for part in parts if part.size} or {parts[0].dtype}
        dtype = np.result_type(*dtypes) if self._dtype is None else self._dtype
        batch = np.full((len(parts), *shape), val, dtype)
        for row, part in zip(batch, parts, strict=True):
            row[tuple(map(slice, part.shape))] = part
        return _beside(batch, data[0])


@versioned
class Append:
    """Keeps samples of any shapes as a list of arrays; with ``expand``, each a batch of one.

    Args:
        expand: give each sample a new axis of length 1.
        batch_axis: where that goes.
        use_shared_mem: tuned MXNet, and changes nothing here.

    Examples:
        >>> [x.shape for x in batchify.Append()([[1, 2, 3], [4]])]
        [(1, 3), (1, 1)]
    """

    def __init__(
        self, expand: bool = True, batch_axis: int = 0, use_shared_mem: bool = False
    ) -> None:
        self._new_axes = (batch_axis,) if expand else ()

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return [_beside(np.expand_dims(_values(x), self._new_axes).copy(), x) for x in data]


@versioned
class Group:
    """Applies one function to each field of the samples: ``Group(Pad(), Stack())``.

    For samples that are dicts it takes a dict, and the batch has its keys alone:
    ``Group({"input_ids": Pad(), "label": Stack()})``.

    Args:
        fn: the first function, or a list or a dict of them all.
        *args: the others.

    Examples:
        >>> tokens, labels = batchify.Group(batchify.Pad(val=0), batchify.Stack())(
        ...     [([1, 2], 0), ([3], 1)]
        ... )
        >>> tokens.shape, labels.shape
        ((2, 2), (2,))
    """

    _keys: tuple[Any, ...] | None = None

    def __init__(self, fn: Any, *args: Callable[[Any], Any]) -> None:
        if isinstance(fn, Mapping) and not args:
            self._keys, fn = tuple(fn), list(fn.values())
        self._fn = tuple(fn) if isinstance(fn, list | tuple) and not args else (fn, *args)
        if not all(map(callable, self._fn)):
            raise MXNetAssertionError("Group takes functions, or one list of them.", got=self._fn)

    def __call__(self, data: Sequence[Any]) -> Any:
        if self._keys is not None and isinstance(data[0], Mapping):
            fields = _by_key(data, self._keys)
            return {key: fn(fields[key]) for key, fn in zip(self._keys, self._fn, strict=True)}
        if self._keys is not None or (isinstance(data[0], Mapping) and 0 not in data[0]):
            fix = (
                'write Group({"input_ids": Pad(), ...}) for dicts, and Group(Pad(), ...) for tuples'
            )
            raise MXNetTypeError(
                "Group does not fit the samples.", got=type(data[0]).__name__, fix=fix
            )
        for sample in data:
            if len(sample) != len(self._fn):
                raise MXNetAssertionError(
                    "Group needs one function for each field of a sample.",
                    got=f"{len(self._fn)} function(s) and {len(sample)} field(s)",
                )
        return tuple(fn([sample[i] for sample in data]) for i, fn in enumerate(self._fn))


@versioned
class AsList:
    """Leaves the samples as they are, in a list.

    Examples:
        >>> batchify.AsList()(["a", "b"])
        ['a', 'b']
    """

    def __call__(self, data: Sequence[Any]) -> list[Any]:
        return list(data)
