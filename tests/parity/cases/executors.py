"""Executors: shared memory, groups of devices, monitors, and storage types through a graph."""

import ctypes
import warnings

import mxnet as mx
import numpy as onp
from mxnet import nd, sym

from tests.parity.cases.sparse import A, B
from tests.parity.cases.symbols import values
from tests.parity.kit import Cases

cases = Cases(frontend="nd", dialects=("1.9",), hybrid=False)
CPU = mx.cpu()


def script(name):
    def add(function):
        def run(hybridize):
            with mx.name.NameManager(), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return function()

        cases.script(name, run)

    return add


def network():
    with mx.AttrScope(ctx_group="first"):
        x = sym.FullyConnected(sym.var("data"), num_hidden=3, name="hidden")
    with mx.AttrScope(ctx_group="second"):
        x = sym.Activation(sym.BatchNorm(x, fix_gamma=False, name="norm"), "tanh", name="tanh")
        return sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=2, name="scores"), name="softmax")


def bound(**options):
    executor = network().simple_bind(CPU, data=(4, 5), **options)
    names = [name for name in executor.arg_dict if name != "softmax_label"]
    executor.copy_params_from(values(names, [executor.arg_dict[x].shape for x in names]))
    executor.aux_dict["norm_moving_var"][:] = 1
    return executor


def stepped(executor):
    executor.forward(is_train=True)
    executor.backward()
    return executor


@script("grad_req")
def _():
    added = stepped(stepped(bound(grad_req="add")))
    chosen = stepped(bound(grad_req={"hidden_weight": "write", "scores_weight": "add"}))
    unasked = (sym.var("x") * 2).bind(CPU, [nd.ones(2)])
    return added.grad_dict, added.aux_dict, chosen.grad_dict, unasked.grad_arrays


@script("private names")
def _():
    executor = bound(grad_req="add").reshape(data=(4, 5))
    return executor._ctx, executor._grad_req, executor._group2ctx, executor._symbol.list_outputs()


@script("one array in two places")
def _():
    x, grad = nd.array([1, 2]), nd.zeros(2)
    executor = (sym.var("a") * sym.var("b")).bind(CPU, [x, x], [grad, grad], "add")
    executor.forward(is_train=True)
    executor.backward(nd.array([1, 10]))
    return grad


@script("a chain")
def _():
    first = sym.square(sym.var("a")).simple_bind(CPU, a=(2,))
    second = (sym.var("b") * 3).bind(CPU, [first.outputs[0]], [nd.zeros(2)])
    first.forward(is_train=True, a=onp.array([1, 2]))
    second.forward(is_train=True)
    second.backward(nd.ones(2))
    first.backward(second.grad_arrays)
    return second.outputs, first.grad_arrays


@script("reshape")
def _():
    whole = bound()
    part = whole.reshape(partial_shaping=True, data=(2, 5))
    part.arg_dict["data"][:] *= 2
    stepped(part)
    larger = whole.reshape(partial_shaping=True, allow_up_sizing=True, data=(6, 5))
    shapes = {name: x.shape for name, x in larger.grad_dict.items()}
    return whole.arg_dict, whole.grad_dict, whole.aux_dict, part.outputs, shapes


@script("reshape shares outputs")
def _():
    whole = (sym.var("x") * 2).bind(CPU, [nd.arange(4)])
    whole.forward()
    whole.reshape(x=(2,)).forward(x=nd.ones(2) * 5)
    return whole.outputs


@script("shared_exec")
def _():
    first, buffer = bound(), {}
    second = network().simple_bind(
        CPU,
        data=(2, 5),
        shared_exec=first,
        shared_arg_names=["hidden_weight"],
        shared_buffer=buffer,
    )
    second.grad_dict["hidden_weight"][:] = 2
    second.aux_arrays[0][:] = 3
    return sorted(buffer), second.arg_dict, first.grad_dict["hidden_weight"], first.aux_dict


@script("shared_buffer")
def _():
    buffer, doubled = {"x": nd.ones(6)}, sym.var("x") * 2
    doubled.simple_bind(CPU, x=(2, 2), shared_buffer=buffer).arg_arrays[0][:] += 1
    first = buffer["x"]
    doubled.simple_bind(CPU, x=(9,), shared_buffer=buffer)
    return first, buffer


@script("group2ctx")
def _():
    executor = stepped(bound(group2ctx={"first": mx.cpu(1), "second": mx.cpu(2)}))
    tables = executor.output_dict, executor.grad_dict, executor.aux_dict
    return tables, [{name: x.context for name, x in table.items()} for table in tables]


def callback_sees(monitor_all):
    executor, seen = bound(), []

    def callback(name, handle):
        array = nd.NDArray(ctypes.cast(handle, mx.base.NDArrayHandle), writable=False)
        seen.append((name, array.copy()))

    executor.set_monitor_callback(callback, monitor_all)
    executor.forward()[0].wait_to_read()
    nd.waitall()
    # Outside training MXNet leaves a normalization's statistics unset.
    return [(name, None if name.endswith((b"mean", b"var")) else x) for name, x in seen]


script("callback")(lambda: callback_sees(False))
script("callback/all")(lambda: callback_sees(True))


@script("Monitor")
def _():
    executor, batches = bound(), []
    monitor = mx.monitor.Monitor(2, pattern="scores|hidden|tanh", sort=True)
    monitor.install(executor)
    for _ in range(3):
        monitor.tic()
        stepped(executor)
        batches.append([(step, name, float(text)) for step, name, text in monitor.toc()])
    return batches


def through(function, *stypes, learnt=(0, 1)):
    """The outputs and gradients of a graph on sparse variables. Each has its storage type."""
    data = [A, B][: len(stypes)]
    variables = [sym.var(f"x{i}", shape=A.shape, stype=stype) for i, stype in enumerate(stypes)]
    executor = function(*variables).simple_bind(CPU, {f"x{i}": "write" for i in learnt})
    inferred = executor.outputs[0].stype
    for array, name in zip(data, ("x0", "x1"), strict=False):
        nd.array(array).copyto(executor.arg_dict[name])
    (output,) = executor.forward(is_train=True)
    executor.backward(nd.ones(output.shape).tostype(output.stype))
    return inferred, output, executor.grad_arrays


OF_ONE = [
    *(sym.abs, sym.tanh, sym.exp, sym.zeros_like, sym.BlockGrad, sym.identity, sym.transpose),
    *(lambda x: x * 2, lambda x: x + 1, lambda x: x > 0, lambda x: x < 1, lambda x: x != 0),
    lambda x: sym.cast(x, "float64"),
    lambda x: sym.clip(x, -1, 1),
    lambda x: sym.sum(x, axis=1),
    lambda x: sym.cast_storage(x, "default"),
    lambda x: sym.square(x * 2) + x,
]
OF_TWO = [sym.elemwise_add, sym.elemwise_mul, sym.broadcast_add, sym.broadcast_greater, sym.add_n]
for stype in ("csr", "row_sparse"):
    script(f"{stype}/one input")(lambda s=stype: [through(f, s) for f in OF_ONE])
    script(f"{stype}/two inputs")(
        lambda s=stype: [through(f, s, other) for f in OF_TWO for other in (s, "default")]
    )
    script(f"{stype}/made inside")(
        lambda s=stype: through(lambda x: sym.relu(sym.cast_storage(x, s)), "default")
    )


@script("sparse weights")
def _():
    def looked_up(ids, weight, sparse_grad=True):
        return sym.Embedding(sym.abs(ids), weight, 5, 4, sparse_grad=sparse_grad)

    graphs = [
        (looked_up, "default", "row_sparse"),
        (looked_up, "default", "default"),
        (lambda x, w: looked_up(x, w, False), "default", "row_sparse"),
        (lambda x, w: looked_up(x, w) * looked_up(x * 0, w), "default", "row_sparse"),
        (lambda x, w: sym.sum(looked_up(x, w)) + sym.sum(w), "default", "row_sparse"),
        (lambda x, w: sym.dot(x, w, transpose_a=True), "csr", "default"),
    ]
    return [through(*graph, learnt=(1,)) for graph in graphs]


class SparseSquare(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], nd.square(in_data[0]))

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], 2 * in_data[0] * out_grad[0])


@mx.operator.register("sparse_square")
class SparseSquareProp(mx.operator.CustomOpProp):
    def infer_storage_type(self, in_stype):
        return ["csr"], ["csr"], []

    def infer_storage_type_backward(self, ograd_stype, in_stype, out_stype, igrad_stype, aux_stype):
        return ["csr"], ["csr"], ["csr"], ["csr"], []

    def create_operator(self, ctx, shapes, dtypes):
        return SparseSquare()


@script("a sparse operator in Python")
def _():
    x = nd.array(A).tostype("csr")
    x.attach_grad()
    with mx.autograd.record():
        y = nd.Custom(x, op_type="sparse_square")
    y.backward(nd.array(B).tostype("csr"))
    return y, x.grad, through(lambda x: sym.Custom(x, op_type="sparse_square"), "csr")


@script("stype_dict")
def _():
    product = sym.dot(sym.var("x"), sym.var("w"))
    stypes = {"x": "csr", "w": "row_sparse"}
    executor = product.simple_bind(CPU, {"w": "write"}, stype_dict=stypes, x=(4, 5), w=(5, 4))
    executor.arg_dict["w"][:] = B
    for data in (A.T, B.T):
        executor.forward(is_train=True, x=data)
        executor.backward(nd.ones((4, 4)))
    grad = executor.grad_dict["w"]
    return executor.arg_arrays, executor.outputs, grad, grad.indices


cases.error("reshape/unnamed", lambda: bound().reshape(data=(2, 5)))
cases.error("reshape/larger", lambda: bound().reshape(partial_shaping=True, data=(8, 5)))
cases.error("unknown parameter", lambda: bound().copy_params_from({"other": nd.ones(1)}))
cases.error("unknown argument", lambda: bound().forward(other=nd.ones(1)))
cases.error("too few requests", lambda: bound(grad_req=["write"]))
cases.error("group without a device", lambda: bound(group2ctx={"first": mx.cpu(1)}))
