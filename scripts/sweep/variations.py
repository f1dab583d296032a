"""The calls that differ from a seed in one respect, or in several."""

import contextlib
import dataclasses
import inspect
import random
import re

import numpy as onp

from scripts.sweep.calls import CLASSES, Call, Data, find, replaced

DTYPES = ("float16", "float64", "int8", "uint8", "int32", "int64", "bool")
SHAPES = ((), (1,), (0,), (3,), (2, 0, 3), (3, 3), (2, 1, 2, 1, 3))
SPECIAL = (0, -1.5, 2, 2, 0.5, onp.inf, -2.5, 1, onp.nan, -onp.inf, 0, -1)
AXES = (None, 0, -1, 1, (), (0,), [-1], (0, -1), onp.int64(0), "0")
SEEDS, COMBINATIONS = 4, 24  # for each function
NONSENSE = re.compile(r"(?<!axis)=None|='0'|=-1.0")  # tried alone, since it hides other changes
NOT_VARIED = ("self", "out", "name", "ctx", "device", "stype", "where")


def _with_arrays(call, change, function, **options):
    args, kwargs = call.mapped(lambda x: Data(onp.asarray(function(x)), x.frontend))
    return Call(call.function, args, kwargs, change, **options)


def _converted(values, dtype):
    if values.dtype.kind == "f" and onp.dtype(dtype).kind != "f":
        values = onp.nan_to_num(values * 2, posinf=3, neginf=-3).clip(-9, 9)
        return onp.abs(values).astype(dtype) if dtype == "uint8" else values.astype(dtype)
    return values.astype(dtype)


def of_dtypes(call):
    first, *others = call.arrays()
    for dtype in DTYPES:
        yield _with_arrays(
            call,
            f"dtype {dtype}",
            lambda x, to=dtype: (
                _converted(x.values, to) if x.values.dtype == first.values.dtype else x.values
            ),
            grad=dtype == "float64",
        )
    for dtype in ("float16", "float32", "float64", "int32", "int64") if others else ():
        for name, alone in (("first", first), ("last", others[-1])):
            if alone.values.dtype != dtype and (name == "last" or dtype in ("float16", "int32")):
                yield _with_arrays(
                    call,
                    f"{name} input {dtype}",
                    lambda x, to=dtype, one=alone: (
                        _converted(x.values, to) if x is one else x.values
                    ),
                    grad=dtype == "float16",
                )


def of_shapes(call):
    first, *others = call.arrays()
    like = first.values.shape

    def resized(change, shape_of):
        def resize(x):
            return onp.resize(x.values, shape_of(x)) if x.values.size else x.values

        changed = _with_arrays(call, change, resize)
        changed.np_shape = any(not (x.values.size and x.values.ndim) for x in changed.arrays())
        changed.grad = changed.np_shape or len(like) < 3
        return changed

    for shape in SHAPES:
        yield resized(
            f"shape {shape}",
            lambda x, to=shape: to if x.values.shape in (like, like[-1:]) else x.values.shape,
        )
    for size, to in dict.fromkeys((n, to) for n in (*like[:1], *like[-1:]) for to in (0, 1)):
        yield resized(
            f"size {to}", lambda x, a=size, b=to: [b if n == a else n for n in x.values.shape]
        )
    for shape in ((), (1,)) if others else ():
        yield resized(
            f"last input {shape}", lambda x, to=shape: to if x is others[-1] else x.values.shape
        )


def of_values(call):
    arrays = call.arrays()
    if arrays[0].values.dtype.kind == "f" and ".linalg" not in call.function:
        for change, values in (("ties and zeros", SPECIAL[:5]), ("not finite", SPECIAL)):
            yield _with_arrays(
                call,
                change,
                lambda x, new=values: (
                    onp.resize(new, x.values.shape).astype(x.values.dtype)
                    if x is arrays[0]
                    else x.values
                ),
                grad=change != "not finite",
            )
    plain = {"int": lambda x: 2, "float": lambda x: 1.5, "bool": lambda x: True}
    plain.update(numpy=lambda x: x.values, list=lambda x: x.values.tolist())
    for place, alone in {"first": arrays[0], "last": arrays[-1]}.items():
        for name, convert in plain.items():
            if alone is not arrays[0] or call.function.rpartition(".")[0] not in CLASSES:
                given = call.mapped(lambda x, one=alone, to=convert: to(x) if x is one else x)
                yield Call(call.function, *given, f"{place} input as {name}", grad=False)
    if len(arrays) > 1:
        yield Call(call.function, *call.mapped(lambda x: 2.0), "all inputs as float", grad=False)


def _spellings(value):
    """Other ways to write the same attribute."""
    if type(value) is bool:
        return [int(value), str(value), onp.bool_(value)]
    if type(value) is int:
        return [float(value), str(value), onp.int32(value), (value,)]
    if type(value) is float:
        return [str(value), onp.float32(value)]
    if type(value) in (tuple, list) and all(isinstance(x, int | float | None) for x in value):
        numbers = replaced(replaced(value, int, onp.int64), float, onp.float64)
        return [list(value), str(value), onp.array(value), numbers, *value[:1]]
    return []


def _alternatives(parameter, value):
    """Other values for an attribute."""
    if "axis" in parameter.name or parameter.name in ("axes", "dim"):
        return AXES
    if "dtype" in parameter.name:
        return [None, "float16", onp.float64, onp.dtype("int32"), "bool", int, float]
    if type(value) is bool or "bool" in str(parameter.annotation):
        return [not value, None]
    if type(value) is int:
        return [0, 1, -1, value + 1, None]
    if type(value) is float:
        return [0, -1.0, 2, None]
    if parameter.name in ("shape", "size"):
        return [None, (), 0, 3, (2, 0), [2, 1], -1]
    return [None, ()] if type(value) in (tuple, list) else [None]


def of_attributes(call, done, spellings=_spellings):
    signature = inspect.signature(find(call.function))
    for name, parameter in signature.parameters.items():
        bound = signature.bind(*call.args, **call.kwargs)
        value = bound.arguments.get(name, parameter.default)
        is_attribute = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if name in NOT_VARIED or not is_attribute or Call("", (value,), {}).arrays():
            continue
        position = list(signature.parameters).index(name)
        is_positional = position < len(call.args) and parameter.kind != parameter.KEYWORD_ONLY
        others = _alternatives(parameter, value)
        for i, other in enumerate([*others, *spellings(value)]):
            change = f"{name}={other!r}" if i < len(others) else f"{name} as {type(other).__name__}"
            if change not in done:
                done.add(change)
                args, kwargs = list(call.args), dict(call.kwargs)
                (args if is_positional else kwargs)[position if is_positional else name] = other
                yield Call(call.function, tuple(args), kwargs, change, grad=i < len(others))


def of_form(call, names):
    """The same call, written otherwise. ``names`` are MXNet's for the positional arguments."""
    same = dataclasses.replace(call, grad=False)
    skipped = int(call.function.rpartition(".")[0] in CLASSES)
    if skipped < len(call.args) <= len(names):
        kwargs = {**dict(zip(names[skipped:], call.args[skipped:], strict=False)), **call.kwargs}
        yield dataclasses.replace(same, args=call.args[:skipped], kwargs=kwargs, change="keywords")
    for key, value in {"name": "a", "spare": 1, "dtype": "float32", "attr": None}.items():
        if key not in call.kwargs:
            kwargs = {**call.kwargs, key: value}
            yield dataclasses.replace(same, kwargs=kwargs, change=f"keyword {key}")
    yield dataclasses.replace(same, way="out", change="out")


def of_ways(call):
    """The same call, made in another of the ``WAYS``."""
    if call.arrays():
        yield dataclasses.replace(call, way="hybridized", change="hybridized")
        if call.function.startswith("np.") and not call.function.startswith(CLASSES):
            yield dataclasses.replace(call, way="through NumPy", change="through NumPy", grad=False)
        for grad in (False, True) if call.function.startswith("nd.") else ():
            yield dataclasses.replace(call, way="as a Symbol", change="as a Symbol", grad=grad)


def _has_function(call):
    """Whether this is a method that only calls the function of its name, which is tried itself."""
    owner, _, name = call.function.rpartition(".")
    return owner in CLASSES and callable(getattr(find(owner[:2]), name, None)) and name[0] != "_"


def _reshaped(call, draw):
    """Other sizes, equal where the seed's are, and perhaps an axis more or fewer."""
    like = call.arrays()[0].values.shape
    sizes = {n: draw.choice((n, n, n, 0, 1, 2, 4)) for n in like}
    lead, skipped = draw.choice([((), 0), ((), 0), ((2,), 0), ((), 1)])

    def resize(x):
        shape = [sizes.get(n, n) for n in x.values.shape]
        shape = [*lead, *shape[skipped:]] if len(shape) == len(like) else shape
        return onp.resize(x.values, shape) if x.values.size else x.values

    return _with_arrays(call, "shape", resize)


def ranks(seeds, names):
    """Calls of one function: every seed with an axis more or fewer."""
    of_batch = [lambda s: (2, *s), lambda s: s[1:], lambda s: (*s[:1], 2, *s[1:])]
    of_features = [lambda s: (*s, 2), lambda s: s[:-1], lambda s: s[:1]]
    for seed in seeds:
        if not seed.arrays() or _has_function(seed):
            continue
        like = seed.arrays()[0].values.shape
        for i, change in enumerate(of_batch + of_features):

            def resize(x, change=change, like=like):
                shape = x.values.shape
                follows = shape[:1] == like[:1] if change in of_batch else len(shape) == len(like)
                return (
                    onp.resize(x.values, change(shape)) if follows and x.values.size else x.values
                )

            call = _with_arrays(seed, f"rank {i}", resize)
            call.np_shape = any(not x.values.ndim for x in call.arrays())
            yield call


def operands(seeds, names):
    """Calls of one function, in which one of the later arrays has another shape."""
    for seed in seeds[: 2 * SEEDS] if not _has_function(seeds[0]) else ():
        for position, alone in list(enumerate(seed.arrays()))[1:4]:
            like, own = seed.arrays()[0].values.shape, alone.values.shape
            shapes = [like, like[:1], like[:2], like[:-1], like[1:], (*own, 1), (1, *own)]
            shapes += [(alone.values.size,), (own[0], alone.values[:1].size) if own else ()]
            for shape in dict.fromkeys(x for x in shapes if x and x != own and alone.values.size):
                yield _with_arrays(
                    seed,
                    f"input {position} {shape}",
                    lambda x, one=alone, to=shape: (
                        onp.resize(x.values, to) if x is one else x.values
                    ),
                )


def combinations(seeds, names):
    """Calls of one function, each of which changes a seed in several respects at once."""
    draw = random.Random(seeds[0].function)
    for _ in range(0 if _has_function(seeds[0]) else COMBINATIONS):
        call, way = draw.choice(seeds), "plain"
        for _ in range(draw.randint(0, 2)):
            with contextlib.suppress(AttributeError, IndexError, TypeError, ValueError):
                others = of_attributes(call, set(), spellings=lambda value: ())
                call = draw.choice([x for x in others if not NONSENSE.search(x.change)])
        if call.arrays():
            call = _reshaped(call, draw) if draw.random() < 0.7 else call
            if draw.random() < 0.4:
                call = draw.choice([x for x in of_dtypes(call) if x.change.startswith("dtype")])
            way = draw.choice([call, call, *of_ways(call)]).way
        np_shape = any(not (x.values.size and x.values.ndim) for x in call.arrays())
        yield Call(call.function, call.args, call.kwargs, way, np_shape=np_shape, way=way)


def variations(seeds, names):
    """Calls of one function: the first seed in every respect, and the others' attributes."""
    done, seeds = set(), seeds[:SEEDS]
    for seed in seeds:
        if seed is seeds[0]:
            yield from of_form(seed, names)
        if seed.arrays() and (seed is seeds[0] or seed is seeds[-1]) and not _has_function(seed):
            yield from of_shapes(seed)
            if seed is seeds[0]:
                yield from (*of_dtypes(seed), *of_values(seed))
        yield from (seed, *of_ways(seed))
        with contextlib.suppress(AttributeError, TypeError, ValueError):  # the seed shows why
            yield from of_attributes(seed, done)
