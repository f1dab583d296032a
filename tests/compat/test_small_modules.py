"""Helpers in MXNet's small modules that cannot be compared with its own."""

import functools
import importlib
import os
import sys

import numpy as onp
import pytest
import scipy.special

import gluonish as mx
from gluonish import amp, autograd, gluon, nd, test_utils


@pytest.mark.parametrize("base", [mx.operator.NumpyOp, mx.operator.NDArrayOp])
def test_the_first_python_operators(base):
    """MXNet 1.9.1 crashes when it binds one, so the answers are formulas."""
    mx.set_dialect("1.9")
    x, label = onp.linspace(-1, 1, 6).reshape(2, 3), onp.eye(2, 3)

    class Softmax(base):
        def __init__(self):
            super().__init__(need_top_grad=False)

        def list_arguments(self):
            return ["data", "label"]

        def infer_shape(self, in_shape):
            return [in_shape[0], in_shape[0]], [in_shape[0]]

        def forward(self, in_data, out_data):
            powers = 2 ** in_data[0]
            out_data[0][:] = powers / powers.sum(axis=1, keepdims=True)

        def backward(self, out_grad, in_data, out_data, in_grad):
            in_grad[0][:] = out_data[0] - in_data[1]

    class Square(base):
        def forward(self, in_data, out_data):
            out_data[0][:] = in_data[0] * in_data[0]

        def backward(self, out_grad, in_data, out_data, in_grad):
            in_grad[0][:] = 2 * in_data[0] * out_grad[0]

    net = Softmax()(data=Square()(mx.sym.var("x")), name="softmax")
    assert net.list_arguments() == ["x", "softmax_label"]
    executor = net.simple_bind(mx.cpu(), grad_req={"x": "write"}, x=x.shape)
    (output,) = executor.forward(is_train=True, x=x, softmax_label=label)
    executor.backward()
    wanted = scipy.special.softmax(x * x * onp.log(2), axis=1)
    test_utils.assert_allclose(output, wanted, 1e-5)
    test_utils.assert_allclose(executor.grad_dict["x"], (wanted - label) * 2 * x, 1e-5)


def test_a_custom_operator_chooses_its_gradients_storage():
    seen = []

    class Double(mx.operator.CustomOp):
        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            seen.append(in_grad[0].stype)
            self.assign(in_grad[0], req[0], (2 * out_grad[0]).tostype("row_sparse"))

    @mx.operator.register("double with sparse gradient")
    class Prop(mx.operator.CustomOpProp):
        def infer_storage_type_backward(self, ograd, inputs, outputs, igrad, aux):
            return ograd, inputs, outputs, ["row_sparse"], aux

        def create_operator(self, ctx, in_shapes, in_dtypes):
            return Double()

    x = nd.ones((2, 1))
    x.attach_grad()
    with autograd.record():
        y = nd.Custom(x, op_type="double with sparse gradient")
    y.backward()
    assert (seen, x.grad.tolist()) == (["row_sparse"], [[2], [2]])


def test_the_lists_of_amp_put_each_operator_in_one_place():
    from gluonish.contrib.amp.lists import symbol_bf16, symbol_fp16

    lists = symbol_fp16.FP16_FUNCS, symbol_fp16.FP32_FUNCS, symbol_fp16.FP16_FP32_FUNCS
    places = {"Convolution": 0, "softmax": 1, "relu": 2, "where": 3}
    for name, place in places.items():
        found = [name in x for x in (*lists, symbol_fp16.WIDEST_TYPE_CASTS)]
        assert found == [i == place for i in range(4)], name
    assert "SoftmaxOutput" in symbol_bf16.LOSS_OUTPUT_FUNCTIONS
    assert "gamma" in symbol_bf16.BF16_USE_FP32_PARAMS["BatchNorm"]


def test_amp_follows_edits_to_its_lists(request):
    lists, x = amp.lists.symbol_fp16, nd.ones(2, dtype="float16")
    for edited in (lists.FP16_FUNCS, lists.FP32_FUNCS, lists.CONDITIONAL_FP32_FUNCS):
        request.addfinalizer(functools.partial(edited.__setitem__, slice(None), list(edited)))

    def dtypes(**choices):
        amp.init(**choices)
        results = (
            nd.softmax(x),
            nd.relu(x),
            nd.sin(nd.ones(2)),
            nd.Activation(x, act_type="softrelu"),
        )
        return [onp.dtype(y.dtype).itemsize for y in results]

    assert dtypes() == [4, 2, 4, 4]
    lists.FP32_FUNCS.remove("softmax")
    lists.FP32_FUNCS.append("relu")
    lists.FP16_FUNCS.append("sin")
    lists.CONDITIONAL_FP32_FUNCS.clear()
    assert dtypes() == [2, 4, 2, 2]
    assert dtypes(fp32_ops=["sin", "softmax"]) == [4, 4, 4, 2]


def test_a_loss_scaler_judges_gradients_by_hand():
    scaler, weight = amp.LossScaler(8, scale_window=2), gluon.Parameter("weight", shape=2)
    weight.initialize()
    seen = []
    for value in (1, onp.inf, 1, 1):
        weight.grad()[:] = value
        seen.append((scaler.has_overflow([weight]), scaler.loss_scale))
    assert seen == [(False, 8), (True, 4), (False, 4), (False, 8)]


def test_the_operators_that_onnx_is_said_to_take(tmp_path):
    listed, x = mx.onnx.get_operator_support(), mx.sym.var("x")

    def exports(name):
        try:
            mx.onnx.export_model(getattr(mx.sym, name)(x), {}, [(5, 5)], "float32", tmp_path / "m")
        except NotImplementedError:
            return False
        return True

    assert "_npi_add" in listed and "_npi_normal" not in listed
    for name in ("softmax", "sort", "linalg_syrk", "linalg_det", "erfinv", "shuffle"):
        assert exports(name) == (name in listed), name


def test_what_cannot_be_switched_or_run_says_so():
    assert mx.util.set_flush_denorms(True)
    with pytest.raises(NotImplementedError, match="always flushes"):
        mx.util.set_flush_denorms(False)
    server = importlib.import_module("mxnet.kvstore_server").KVStoreServer(mx.kv.create())
    with pytest.raises(NotImplementedError, match="no parameter server"):
        server.run()


def test_standard_error_can_be_discarded(capfd):
    with test_utils.discard_stderr():
        os.write(2, b"from C")
        print("from Python", file=sys.stderr)
    os.write(2, b"after")
    assert capfd.readouterr().err == "after"
