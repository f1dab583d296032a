"""What executors promise beyond MXNet's recorded answers."""

import copy
import ctypes
import pickle

import pytest

import gluonish as mx
from gluonish import nd, sym

pytestmark = pytest.mark.usefixtures("legacy")


@pytest.fixture
def legacy():
    mx.set_dialect("1.9")


def test_binding_a_huge_sparse_graph_makes_nothing_dense():
    size = 2**31 - 1
    data, weight = sym.var("data", stype="csr"), sym.var("weight", stype="row_sparse")
    executor = sym.dot(sym.abs(data), weight).simple_bind(
        mx.cpu(), {"weight": "write"}, data=(2, size), weight=(size, 1000)
    )
    batch = nd.sparse.csr_matrix(([-3], [size - 1], [0, 0, 1]), shape=(2, size))
    executor.forward(is_train=True, data=batch)
    executor.backward(nd.ones((2, 1000)))
    grad = executor.grad_dict["weight"]
    assert (grad.indices.tolist(), grad.data.sum().asscalar()) == ([size - 1], 3000)


def test_debug_str_ends_with_the_memory_of_the_outputs():
    executor = sym.exp(sym.var("x") * 2).simple_bind(mx.cpu(), "null", x=(3, 2**18))
    assert executor.debug_str().split("\n")[-3] == "Total 6 MB allocated"


def test_a_parameter_of_another_shape_is_not_shared():
    doubled = sym.var("x") * 2
    first = doubled.bind(mx.cpu(), [nd.ones(4)])
    second = doubled.simple_bind(mx.cpu(), x=(2,), shared_exec=first, shared_arg_names=["x"])
    assert second.arg_dict["x"].tolist() == [0, 0]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_clone_keeps_its_devices_and_has_its_own_arrays(clone):
    with mx.AttrScope(ctx_group="far"):
        doubled = sym.var("x") * 2
    executor = doubled.simple_bind(mx.cpu(), x=(1,), group2ctx={"far": mx.cpu(1)})
    executor.forward(x=nd.ones(1))
    (output,) = clone(executor).forward(x=nd.array([4]))
    assert (output.tolist(), output.context) == ([8], mx.cpu(1))
    assert executor.outputs[0].tolist() == [2]


def test_a_callback_gets_arrays_that_are_no_pointers_afterwards():
    executor, seen = sym.exp(sym.var("x"), name="exp").bind(mx.cpu(), [nd.zeros(1)]), {}
    executor.set_monitor_callback(seen.__setitem__)
    executor.forward()
    assert seen[b"exp_output"].tolist() == [1]
    with pytest.raises(ctypes.ArgumentError):
        ctypes.cast(seen[b"exp_output"], ctypes.c_void_p)


def test_a_monitor_logs_each_statistic(caplog):
    executor = sym.exp(sym.var("x"), name="exp").bind(mx.cpu(), [nd.zeros(2)])
    monitor = mx.mon.Monitor(1, lambda x: [x.sum(), x.max()], pattern="exp")
    monitor.install(executor)
    monitor.tic()
    executor.forward()
    with caplog.at_level("INFO"):
        monitor.toc_print()
    assert [x.split() for x in caplog.messages] == [["Batch:", "1", "exp_output", "2.0", "1.0"]]
