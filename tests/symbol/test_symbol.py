"""What Symbols do beyond MXNet's, or where it fails; ``parity/cases/symbols.py`` has the rest."""

import copy
import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import gluon, nd, sym
from scripts import symbol_stubs


@pytest.fixture(autouse=True)
def _legacy(_fresh_start):
    mx.set_dialect("1.9")


def test_a_graph_10000_nodes_deep_meets_no_recursion_limit():
    y = x = sym.var("x")
    for _ in range(10_000):
        y = y + 1
    assert (y + sym.var("z")).infer_shape(z=(2,))[0] == [(2,), (2,)]  # from the end to the start
    assert len(y.get_internals()) == 10_001
    again = pickle.loads(pickle.dumps(copy.deepcopy(y)))(x=x * 2)
    assert again.eval(x=nd.ones(1))[0].asscalar() == 10_002


def test_weights_inside_a_loop_are_inferred_and_an_unread_state_is_kept():
    def step(row, states):
        return sym.FullyConnected(row, num_hidden=2, no_bias=True, name="cell"), [row]

    rows, (last,) = sym.contrib.foreach(step, sym.var("x"), [sym.var("s")])
    both = sym.Group([rows, last])
    assert dict(
        zip(both.list_arguments(), both.infer_shape(x=(4, 1, 3), s=(1, 3))[0], strict=True)
    ) == {
        "x": (4, 1, 3),
        "s": (1, 3),
        "cell_weight": (2, 3),
    }
    x = nd.arange(12).reshape(4, 1, 3)
    results = both.eval(x=x, s=x[0], cell_weight=nd.ones((2, 3)))
    assert [y.asnumpy()[..., 0].ravel().tolist() for y in results] == [[3, 12, 21, 30], [9]]


def test_the_functions_of_symbols_can_be_pickled():
    functions = [sym.relu, sym.op.relu, sym.random.normal, sym.contrib.box_nms, sym._internal._plus]
    functions += [sym.zeros, sym.np.sum, sym.np.random.normal, sym.npx.relu, sym.npx.batch_norm]
    assert pickle.loads(pickle.dumps(functions)) == functions


def test_attributes_may_be_text_as_in_files():
    pooled = sym.Pooling(sym.var("x"), kernel="(2, 2)", global_pool="False", pool_type="sum")
    assert pooled.eval(x=nd.ones((1, 1, 2, 2)))[0].asscalar() == 4


@pytest.mark.parametrize(("text", "shape"), [("5", (5,)), ("[2,3]", (2, 3)), ("(2L,3L,)", (2, 3))])
def test_a_declared_shape_is_read_as_mxnet_reads_it(text, shape):
    assert sym.var("x", __shape__=text).infer_shape()[0] == [shape]


X = sym.var("x")
MISTAKES = {
    "nested shape": (lambda: sym.var("x", __shape__="((2, 3),)").infer_shape(), "bad __shape__"),
    "misspelt attribute": (lambda: sym.sum(X, axes=1), "did you mean axis"),
    "array among symbols": (lambda: X + nd.ones(2), "not a Symbol"),
    "several outputs as one input": (lambda: sym.relu(sym.split(X, 2)), "has 2 outputs"),
    "input that is not in use": (lambda: sym.FullyConnected(X, X, X, no_bias=True), "no bias"),
    "element of a symbol": (lambda: X[1], "slice_axis"),
    "truth": (lambda: bool(X > 0), "neither true nor false"),
    "unknown variable": (lambda: X.infer_shape(y=(2,)), "no such variable"),
    "missing array": (lambda: X.eval(), "lacks"),
    "shape left open": (lambda: sym.dot(X, sym.var("y")).simple_bind(mx.cpu(), x=(2, 2)), "y="),
    "the node is named": (lambda: sym.dot(X, X, name="mine").infer_shape(x=(2, 3)), "node mine"),
    "outputs that follow the rank": (
        lambda: sym.np.nonzero(X).eval(x=nd.ones((2, 2))),
        "without shapes",
    ),
    "computed input": (lambda: gluon.SymbolBlock(X + 1, X * 2), "must be variables"),
    "module not bound": (lambda: mx.mod.Module(X, ["x"]).init_params(), r"call bind\(\)"),
    "module's data": (lambda: mx.mod.Module(X), "no argument 'data'"),
}


@pytest.mark.parametrize(("mistake", "message"), MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(mx.MXNetError, match=message):
        mistake()


def test_only_operators_can_be_named_by_a_file():
    from gluonish.symbol._operators import find

    assert [
        name for name in ("save", "load", "array", "_import_module", "waitall") if find(name)
    ] == []


def test_a_checkpoint_resumes_where_it_stopped_and_predicts_without_labels(tmp_path):
    net = sym.SoftmaxOutput(sym.FullyConnected(sym.var("data"), num_hidden=2), name="softmax")
    data = onp.random.default_rng(0).normal(size=(4, 3)).astype("float32")
    batches = mx.io.NDArrayIter(data, onp.array([0, 1, 1, 0], "float32"), 2)
    options = {"optimizer_params": {"momentum": 0.9}, "num_epoch": 2}
    whole = mx.mod.Module(net)
    saves = mx.callback.module_checkpoint(whole, tmp_path / "all", save_optimizer_states=True)
    callbacks = [saves, mx.callback.do_checkpoint(tmp_path / "last", period=2)]
    whole.fit(batches, epoch_end_callback=callbacks, **options)
    resumed = mx.mod.Module.load(tmp_path / "all", 1, load_optimizer_states=True)
    resumed.fit(batches, begin_epoch=1, **options)

    assert [path.name for path in tmp_path.glob("last*.params")] == ["last-0002.params"]
    symbol, arguments, states = mx.model.load_checkpoint(tmp_path / "last", 2)
    served = mx.mod.Module(symbol, label_names=None)
    served.bind([("data", (1, 3))], for_training=False)
    served.set_params(arguments, states)
    weight, bias = (x.asnumpy() for x in arguments.values())
    scores = onp.exp(data @ weight.T + bias)
    for module in (resumed, served):
        expected = scores / scores.sum(1, keepdims=True)
        onp.testing.assert_allclose(module.predict(data).asnumpy(), expected, 1e-6)


NOISY = {
    "dropout": lambda x: sym.Dropout(x, p=0.5, mode="always"),
    "uniform": lambda x: x * sym.random.uniform(shape=(32,)),
}


@pytest.mark.parametrize("noisy", NOISY.values(), ids=list(NOISY))
def test_backward_after_a_pass_for_inference_uses_its_draws(noisy):
    net, ones = noisy(sym.var("data")), nd.ones(32)
    executor = net.simple_bind(mx.cpu(), data=(32,))
    first, second = (executor.forward(data=ones)[0].tolist() for _ in range(2))
    executor.backward(ones)
    assert executor.grad_dict["data"].tolist() == second != first

    module = mx.mod.Module(net, label_names=None)
    module.bind([("data", (32,))], inputs_need_grad=True)
    module.init_params()
    module.forward(mx.io.DataBatch([ones]), is_train=False)
    output = module.get_outputs()[0].tolist()
    module.backward([ones])
    assert module.get_input_grads()[0].tolist() == output


def normalized():
    net = sym.FullyConnected(
        sym.BatchNorm(sym.var("data"), name="norm"), num_hidden=2, name="dense"
    )
    module = mx.mod.Module(sym.SoftmaxOutput(net, name="softmax"))
    module.bind([("data", (2, 1))], [("softmax_label", (2,))])
    module.init_params()
    module.init_optimizer(optimizer="adam")
    return module, mx.io.DataBatch([nd.array([[1], [3]])], [nd.array([0, 1])])


def test_a_second_backward_pass_moves_no_statistics():
    module, batch = normalized()
    module.forward_backward(batch)
    module.backward()
    assert module.get_params()[1]["norm_moving_mean"].asscalar() == pytest.approx(0.1 * 2)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_clone_of_a_trained_module_trains_on_alike(clone):
    def values(module):
        return {name: x.tolist() for part in module.get_params() for name, x in part.items()}

    module, batch = normalized()
    module.forward_backward(batch)
    module.update()
    module.forward_backward(batch)
    twin, before = clone(module), values(module)
    for each in (twin, module):
        assert values(each) == before
        each.update()
        each.forward_backward(batch)
        each.update()
    assert values(twin) == values(module) != before


def test_the_statistics_of_a_symbol_block_are_never_learnt():
    block = mx.gluon.SymbolBlock(sym.BatchNorm(sym.var("data"), name="norm"), sym.var("data"))
    block.initialize()
    block.setattr("grad_req", "add")
    trainer = mx.gluon.Trainer(block.collect_params(), "sgd", {"wd": 0.5})
    with mx.autograd.record():
        y = block(nd.array([[1], [3]]))
    y.backward()
    trainer.step(1)
    mean = block.collect_params()["norm_moving_mean"]
    assert mean.data().asscalar() == pytest.approx(0.1 * 2)


def test_an_output_without_a_layout_is_joined_along_its_samples():
    data = onp.arange(12, dtype="float32").reshape(3, 4)
    net = sym.cumsum(sym.var("data"), axis=0) + sym.var("carried", shape=(3, 0))
    devices = [mx.cpu(0), mx.cpu(1)]
    module = mx.mod.Module(net, label_names=None, state_names=["carried"], context=devices)
    module.bind([mx.io.DataDesc("data", data.shape, layout="TN")])
    module.init_params()
    for _ in range(2):
        module.forward(mx.io.DataBatch([nd.array(data)]))
        module.set_states(module.get_outputs(merge_multi_context=False))
    assert module.get_outputs()[0].tolist() == (2 * data.cumsum(0)).tolist()


def test_labels_under_another_name_are_not_taken_as_zeros():
    net = sym.LinearRegressionOutput(sym.FullyConnected(sym.var("data"), num_hidden=1), name="fit")
    with pytest.raises(ValueError, match="label_name='fit_label'"):
        mx.mod.Module(net).fit(mx.io.NDArrayIter(nd.ones((2, 1)), nd.ones(2), 2), num_epoch=1)


def test_a_plot_keeps_names_as_text_and_labels_edges():
    pytest.importorskip("graphviz")
    net = sym.FullyConnected(sym.var('<b>"x\\n'), num_hidden=2)
    source = mx.viz.plot_network(net, shape={'<b>"x\\n': (1, 3, 4)}).source
    assert r'label="<b>\"x\\n"' in source
    assert 'label="3x4"' in source
    assert "weight" not in source


@pytest.mark.parametrize("name", symbol_stubs.MODULES)
def test_the_stubs_declare_every_function(name):
    written = (symbol_stubs.FOLDER / f"{name}.pyi").read_text()
    assert written == symbol_stubs.stub(name), "run python -m scripts.symbol_stubs"
