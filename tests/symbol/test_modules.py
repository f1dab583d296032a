"""Where the trainers of Symbols do better than MXNet's, which the parity cases cannot say."""

import numpy as np
import pytest

import gluonish as mx
from gluonish import nd, sym
from gluonish._core.engine import policy
from gluonish.contrib.svrg_optimization.svrg_module import SVRGModule

X = np.array([[1, 2], [0, 1], [3, -1], [2, 2]], "float32")
Y = np.array([1, 0, 2, 1], "float32")
SHAPES = [("data", X.shape)], [("softmax_label", Y.shape)]
TWO = [mx.cpu(0), mx.cpu(1)]
RATE = 0.1


def line():
    scores = sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=True, name="line")
    return sym.LinearRegressionOutput(scores, name="softmax")


def prepared(net, shapes=SHAPES, **options):
    module = mx.mod.Module(net, **options)
    module.bind(*shapes)
    module.init_params(mx.init.One())
    module.init_optimizer(optimizer_params={"learning_rate": RATE})
    return module


def train(module, data=X):
    module.forward_backward(mx.io.DataBatch([nd.array(data)], [nd.array(Y)]))
    module.update()


def gradient(weight, rows=slice(None)):
    return (X[rows] @ weight - Y[rows]) @ X[rows] / len(Y[rows])


def descended(weight):
    return weight - RATE * gradient(weight)


def weight_of(module):
    return module.get_params()[0]["line_weight"].asnumpy()[0]


def test_a_store_trains_on_from_parameters_that_are_set():
    module = prepared(line(), context=TWO)
    module.set_params({"line_weight": nd.array([[3, 4]])}, {})
    train(module)
    np.testing.assert_allclose(weight_of(module), descended(np.array([3, 4])), 1e-6)


def test_binding_again_keeps_what_was_learnt():
    train(module := prepared(line()))
    module.bind(*SHAPES, force_rebind=True)
    train(module)
    np.testing.assert_allclose(weight_of(module), descended(descended(np.ones(2))), 1e-6)


def test_later_steps_leave_parameters_and_outputs_that_were_taken():
    train(module := prepared(line()))
    (arguments, _), (output,) = module.get_params(), module.get_outputs()
    train(module)
    module.get_params()
    np.testing.assert_allclose(arguments["line_weight"].asnumpy()[0], descended(np.ones(2)), 1e-6)
    assert output.asnumpy().ravel().tolist() == X.sum(1).tolist()


def test_a_limit_on_batches_skips_none():
    module, batches = prepared(line()), mx.io.NDArrayIter(X, Y, 1)
    parts = [module.predict(batches, num_batch=2, reset=False).asnumpy() for _ in range(2)]
    assert np.ravel(parts).tolist() == X.sum(1).tolist()


@pytest.mark.parametrize("context", [mx.cpu(), TWO], ids=["one device", "a store"])
def test_svrg_follows_its_formula(context):
    weight, halves = np.ones(2), (slice(2), slice(2, 4))
    for _ in range(2):
        snapshot = weight
        for rows in halves:
            correction = gradient(snapshot) - gradient(snapshot, rows)
            weight = weight - RATE * (gradient(weight, rows) + correction)
    module = SVRGModule(line(), context=context, update_freq=1)
    options = {"initializer": mx.init.One(), "optimizer_params": {"learning_rate": RATE}}
    module.fit(mx.io.NDArrayIter(X, Y, 2), eval_metric="mse", num_epoch=2, **options)
    np.testing.assert_allclose(weight_of(module), weight, 1e-5)


def test_batches_that_a_monitor_skips_run_as_one_graph():
    module, monitor, watched = prepared(line()), mx.mon.Monitor(3), []
    module.install_monitor(monitor)
    for _ in range(4):
        monitor.tic()
        watched.append(module._exec_group.execs[0]._monitor_callback is not None)
        train(module)
        assert bool(monitor.toc()) == watched[-1]
    assert watched == [True, False, False, True]


@pytest.mark.parametrize("tier", [policy.Tier.NUMPY, policy.Tier.FUSED], ids=lambda x: x.value)
@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_a_step_updates_a_table_where_it_lies(stype, tier):
    rows, ids = 1 << 16, [5, 9, 9, 60_000]
    table = sym.var("table_weight", stype=stype)
    found = sym.Embedding(sym.var("data"), table, rows, 2, sparse_grad=True)
    net = sym.LinearRegressionOutput(sym.sum(found, axis=1), name="softmax")
    module, places = prepared(net, ([("data", (4,))], SHAPES[1])), []
    (table,) = module._exec_group.param_arrays[0]
    with policy.forced(tier):
        for _ in range(6):
            train(module, ids)
            values = table if stype == "default" else table._in_full()
            places.append(values._read().to_numpy().ctypes.data)
    assert len(set(places[2:])) == 1
    assert np.flatnonzero(table.asnumpy()[:, 0] != 1).tolist() == [5, 9, 60_000]


@pytest.mark.parametrize("tier", [policy.Tier.NUMPY, policy.Tier.FUSED], ids=lambda x: x.value)
def test_an_executor_lets_its_weights_be_updated_where_they_lie(tier):
    executor, places = line().simple_bind(mx.cpu(), data=(1, 1 << 17)), []
    weight, grad = executor.arg_dict["line_weight"], executor.grad_dict["line_weight"]
    executor.arg_dict["data"][:] = executor.arg_dict["softmax_label"][:] = 1
    update = mx.optimizer.get_updater(mx.optimizer.SGD(learning_rate=2**-18))
    with policy.forced(tier):
        for _ in range(6):
            executor.forward(is_train=True)
            executor.backward()
            update(0, grad, weight)
            places.append(weight._read().to_numpy().ctypes.data)
    assert len(set(places[2:])) == 1
    assert weight.sum().asscalar() == pytest.approx(1 - 2**-6, 1e-4)


def test_a_module_leaves_the_gradient_of_a_shared_parameter_that_it_does_not_learn():
    first = prepared(line())
    second = mx.mod.Module(line(), fixed_param_names=["line_weight"])
    second.bind(*SHAPES, inputs_need_grad=True, shared_module=first)
    second.forward_backward(mx.io.DataBatch([nd.array(X)], [nd.array(Y)]))
    assert second.get_input_grads()[0].asnumpy()[:, 0].tolist() == (X.sum(1) - Y).tolist()
    assert first._exec_group.grad_arrays[0][0].tolist() == [[0, 0]]
