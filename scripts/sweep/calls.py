"""A call as plain data, and running it on whichever ``mxnet`` is installed."""

import contextlib
import dataclasses
import operator

import mxnet as mx
import numpy as onp

from tests.parity import kit

CLASSES = ("nd.NDArray", "np.ndarray")


@dataclasses.dataclass
class Data:
    """An argument that becomes an array of ``frontend``."""

    values: onp.ndarray
    frontend: str

    def __repr__(self):
        return f"{self.frontend}:{self.values.dtype}{list(self.values.shape)}"


@dataclasses.dataclass
class Call:
    """``function`` is a path below ``mxnet``, and ``change`` says how this differs from its seed."""

    function: str
    args: tuple
    kwargs: dict
    change: str = "seed"
    grad: bool = True
    np_shape: bool = False
    way: str = "plain"  # a key of WAYS

    def __str__(self):
        given = [*map(repr, self.args), *(f"{key}={x!r}" for key, x in self.kwargs.items())]
        return " ".join(f"{self.function}({', '.join(given)})".split())

    def arrays(self):
        return [x for x in kit.leaves([self.args, self.kwargs]).values() if isinstance(x, Data)]

    def mapped(self, function):
        """The arguments and the keywords, with ``function`` applied to each ``Data``."""
        return replaced((self.args, self.kwargs), Data, function)


def replaced(nest, kind, function):
    """A nest in which ``function`` has replaced each instance of ``kind``."""
    if isinstance(nest, kind):
        return function(nest)
    if type(nest) in (list, tuple):
        return type(nest)(replaced(x, kind, function) for x in nest)
    if type(nest) is dict:
        return {key: replaced(x, kind, function) for key, x in nest.items()}
    return nest


def find(path):
    return operator.attrgetter(path)(mx)


def _apply(call, arrays, function=None, **more):
    given = iter(arrays)
    args, kwargs = call.mapped(lambda _: next(given))
    owner, _, name = call.function.rpartition(".")
    if owner in CLASSES:
        return getattr(args[0], name)(*args[1:], **kwargs, **more)
    return (function or find(call.function))(*args, **kwargs, **more)


def _in_module(module, call):
    """The call's function as ``F.relu`` or ``F.np.sum``, where it is not a method."""
    is_method = call.function.startswith(CLASSES)
    return None if is_method else operator.attrgetter(call.function.removeprefix("nd."))(module)


def _with_out(call, arrays):
    out = replaced(_apply(call, arrays), mx.nd.NDArray | mx.np.ndarray, lambda x: x.copy())
    return _apply(call, arrays, out=out), out


def _through_numpy(call, arrays):
    return _apply(call, arrays, operator.attrgetter(call.function.removeprefix("np."))(onp))


def _saved_and_bound(call, arrays):
    """The inferred shapes, outputs and gradients of a Symbol that has been through its file."""
    given = {f"x{i}": x for i, x in enumerate(arrays)}
    made = _apply(call, map(mx.sym.var, given), _in_module(mx.sym, call))
    graph = mx.sym.load_json(mx.sym.Group(list(made)).tojson())
    shapes = graph.infer_shape(**{name: x.shape for name, x in given.items()})
    dtypes = graph.infer_type(**{name: x.dtype for name, x in given.items()})
    arguments = {name: given[name] for name in graph.list_arguments()}
    states = {name: given[name] for name in graph.list_auxiliary_states()}
    grads = {name: mx.nd.ones_like(x) for name, x in arguments.items()}
    executor = graph.bind(mx.cpu(), arguments, grads, "add" if call.grad else "null", states)
    outputs = executor.forward(is_train=call.grad)
    if call.grad:
        executor.backward([kit.as_array(kit.head_gradient("", x), "nd") for x in outputs])
    return {"shapes": shapes, "dtypes": dtypes, "outputs": outputs, "grad": grads}


def _hybridized(call, arrays):
    class Legacy(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, *arrays):
            return _apply(call, arrays, _in_module(F, call))

    class Modern(mx.gluon.HybridBlock):
        def forward(self, *arrays):
            return _apply(call, arrays)

    block = Legacy() if mx.__version__ < "2" else Modern()
    block.hybridize()
    return block(*arrays)


WAYS = {
    "plain": _apply,
    "out": _with_out,
    "hybridized": _hybridized,
    "through NumPy": _through_numpy,
    "as a Symbol": _saved_and_bound,
}


def _observe(call, grad):
    arrays = [kit.as_array(x.values.copy(), x.frontend) for x in call.arrays()]
    varied = {i: x for i, x in enumerate(arrays) if grad and onp.dtype(x.dtype).kind == "f"}
    for x in varied.values():
        x.attach_grad()
    with mx.autograd.record() if grad else contextlib.nullcontext():
        results = kit.leaves(WAYS[call.way](call, arrays))
    if call.function.endswith("__setitem__"):
        results["written"] = arrays[0]
    found = {path: kit.plain(x) for path, x in results.items()}
    if any(kind == "numpy" and x.dtype == object for kind, x in found.values()):
        raise TypeError("NumPy took an array for a sequence of objects")
    if grad:
        heads = {
            path: results[path]
            for path, (kind, x) in found.items()
            if kind in ("nd", "np") and x.dtype.kind == "f"
        }
        seeds = [kit.as_array(kit.head_gradient(p, x), found[p][0]) for p, x in heads.items()]
        if heads:
            mx.autograd.backward(list(heads.values()), seeds)
        found.update({f"grad[{i}]": kit.plain(x.grad) for i, x in varied.items()})
    return found


def run(call, grad):
    """What a call gives, by path, or else the text of its error."""
    is_numpy = not call.function.startswith("nd.")
    mx.npx.set_np(shape=is_numpy or call.np_shape, array=is_numpy)
    try:
        return _observe(call, grad)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
