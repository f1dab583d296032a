"""Tracing for export: inputs, dynamic dimensions, and what is refused."""

import linecache
import re

import jax
import numpy as onp
import pytest

from gluonish import MXNetError, amp, autograd, nd, np, npx
from gluonish._export.dynamic_dims import FixedSizeWarning
from gluonish._export.sizes import size_at
from gluonish.gluon import HybridBlock, Parameter, nn, rnn
from gluonish.gluon.block._export.tracing import trace_model


def ready(block):
    block = block if isinstance(block, HybridBlock) else nn.HybridLambda(block)
    block.initialize()
    return block


def shapes(model):
    return {name: ",".join(map(str, port.type.shape)) for name, port in model.inputs.items()}


class Unrolled(HybridBlock):
    def __init__(self):
        super().__init__()
        self.cell = rnn.GRUCell(4)

    def forward(self, x):
        return self.cell.unroll(x.shape[0], x, layout="TNC", merge_outputs=True)[0]


BATCH_AXES = {
    "first": (lambda: nn.Dense(2), [(2, 3)], ["batch,3"]),
    "steps first": (lambda: rnn.GRU(4), [(2, 2, 3)], ["2,batch,3"]),
    "samples first": (lambda: rnn.GRU(4, layout="NTC"), [(2, 2, 3)], ["batch,2,3"]),
    "unrolled": (Unrolled, [(2, 2, 3)], ["2,batch,3"]),
    "states": (
        lambda: rnn.LSTM(4, 2, layout="NTC"),
        [(2, 5, 3), [(2, 2, 4), (2, 2, 4)]],
        ["batch,5,3", "2,batch,4", "2,batch,4"],
    ),
    "shared by some": (
        lambda: lambda x, weight, lengths: x @ weight.reshape(2, 3) + lengths[:, None],
        [(3, 2), (3, 2, 1), (3,)],
        ["batch,2", "3,2,1", "batch"],
    ),
}


@pytest.mark.parametrize(("make", "inputs", "expected"), BATCH_AXES.values(), ids=list(BATCH_AXES))
def test_finds_the_batch_axis(make, inputs, expected):
    assert list(shapes(trace_model(ready(make()), inputs)).values()) == expected


def test_traces_the_last_call_in_inference_mode():
    net = nn.HybridSequential()
    net.add(nn.Dense(2, flatten=False), nn.Dropout(0.5), nn.BatchNorm(axis=-1))
    ready(net).hybridize()
    with pytest.raises(MXNetError, match=r"call hybridize\(\) and run the block once"):
        trace_model(net)
    net(np.ones((4, 3)))
    with autograd.record():
        net(np.ones((4, 5, 3)))
        model = trace_model(net)
    assert (shapes(model), model.sizes, model.key) == ({"data": "batch,5,3"}, {"batch": 4}, None)
    assert {x.name: x.parameter for x in model.weights.values()} == dict(net.collect_params())
    assert model.where(model.graph.outputs[0].node) == "HybridSequential.2 (BatchNorm)"


NEEDS_A_NUMBER = {
    "len": lambda x: x * len(x),
    "range": lambda x: sum(x[i] for i in range(x.shape[0])),
    "equality": lambda x: x + 1 if x.shape[0] == 1 else x,
    "shapes' equality": lambda x: x if x.shape != (7, 3) else -x,
    "truth": lambda x: x + 1 if x.shape[0] % 2 else x,
    "order": lambda x: x + 1 if x.shape[0] > 4 else x,
    "assertion": lambda x: x if x.shape[0] == 2 else 1 / 0,
    "literal": lambda x: x.reshape(2, 3),
}


@pytest.mark.parametrize("function", NEEDS_A_NUMBER.values(), ids=list(NEEDS_A_NUMBER))
def test_code_that_needs_the_size_is_named_and_gets_that_size(function):
    line = re.escape(f"{__file__}, line {function.__code__.co_firstlineno}:")
    with pytest.warns(FixedSizeWarning, match=rf"shape \(2, 3\).*{line}") as caught:
        model = trace_model(ready(function), (2, 3))
    assert (shapes(model), model.sizes) == ({"data": "2,3"}, {})
    assert "trace_model" in linecache.getline(caught[0].filename, caught[0].lineno)


def test_comparisons_that_hold_for_all_sizes_leave_them_dynamic():
    def forward(x, y):
        assert x.shape == y.shape and x.shape[0] != 0
        return x + y

    assert trace_model(ready(forward), [(2, 3), (2, 3)]).sizes == {"batch": 2}
    assert jax.export.symbolic_shape("n")[0] != 1  # JAX's own comparisons are as they were


def bounded(x):
    assert x.shape[0] <= 8
    if x.shape[0] < 2:
        raise ValueError("too few")
    return x


def cut(x):
    return nd.slice_like(nd.ones((8, 3)), x.as_nd_ndarray())


@pytest.mark.parametrize("function", [bounded, cut, lambda x: x + np.ones((8, 3))[: x.shape[0]]])
def test_a_limit_leaves_the_size_dynamic_within_it(function):
    (output,) = trace_model(ready(function), (2, 3)).graph.outputs
    assert str(output.type.shape[0]) == "batch" and output.type.shape[0] <= 8


def test_a_squeeze_of_the_examples_batch_is_noticed():
    with pytest.warns(FixedSizeWarning, match="squeeze"):
        assert shapes(trace_model(ready(np.squeeze), (1, 3))) == {"data": "1,3"}


def test_only_the_size_that_is_needed_is_fixed():
    block = ready(lambda x: x * int(x.shape[1]))
    with pytest.warns(FixedSizeWarning, match="'steps', which will be 5"):
        model = trace_model(block, (2, 5), "x", {"x": {0: "n", -1: "steps"}})
    assert shapes(model) == {"x": "n,5"}


def test_dynamic_steps_do_not_pass_for_a_dynamic_batch():
    net = nn.HybridSequential()
    net.add(rnn.GRU(2), nn.HybridLambda(lambda x: x * int(x.shape[1])))
    with pytest.warns(FixedSizeWarning, match="the batch size"):
        assert shapes(trace_model(ready(net), (5, 2, 3))) == {"data": "5,2,3"}


def test_formulas_of_sizes():
    def formula(n, m, least=min, most=max):
        return least(n * n * m - 3, 50) + most(-n // 3 + m, 0) - 2 * (n % 4)

    size = formula(*jax.export.symbolic_shape("n, m"), jax.core.min_dim, jax.core.max_dim)
    for n, m in [(1, 1), (5, 2), (7, 9)]:
        assert size_at(size, {"n": n, "m": m}) == formula(n, m)


@pytest.mark.parametrize(("remove", "dtype"), [(True, "float32"), (False, "float16")])
def test_the_casts_of_mixed_precision(remove, dtype):
    net = ready(nn.Dense(2))
    amp.init()
    assert trace_model(net, (2, 3), remove_amp_cast=remove).graph.outputs[0].type.dtype == dtype


class Counter(HybridBlock):
    def __init__(self):
        super().__init__()
        self.calls = Parameter("calls", "null", shape=(1,))

    def forward(self, x):
        self.calls.data()[:] += 1
        return x + self.calls.data()


MISTAKES = {
    "format": ({"format": "torch"}, "one of 'mxnet', 'onnx', 'stablehlo'"),
    "epoch": ({"epoch": 3}, "epoch and target are for"),
    "sizes in a list": ({"inputs": [2, 3]}, "shapes as tuples"),
    "wrong shape": ({"inputs": (2, 4)}, "wrong number of input features"),
    "names": ({"input_names": ["a", "b"]}, "bad input names"),
    "unknown input": ({"dynamic_axes": {"x": {0: "n"}}}, "one of 'data'"),
    "unknown axis": ({"dynamic_axes": {"data": {2: "n"}}}, "unknown axis of 'data'"),
    "formula for a name": ({"dynamic_axes": {"data": {0: "2*n"}}}, "bad name for a size"),
    "one name, two sizes": ({"dynamic_axes": {"data": {0: "n", 1: "n"}}}, "differ in size"),
    "state": ({"block": Counter()}, "changes calls at every call"),
    "no result": ({"block": lambda x: None}, "returns no array"),
    "values": ({"block": lambda x: npx.relu(x) if x.sum() else x}, "value was read"),
}


@pytest.mark.parametrize(("options", "message"), MISTAKES.values(), ids=list(MISTAKES))
def test_mistakes(options, message, tmp_path):
    options = {"format": "onnx", "inputs": onp.ones((2, 3), "float32"), **options}
    block = ready(options.pop("block", None) or nn.Dense(2, in_units=3))
    with pytest.raises(MXNetError, match=re.escape(message)):
        block.export(tmp_path / "net", **options)
    assert not list(tmp_path.iterdir())
