"""Inference from outputs, and from some inputs only. The expected values are MXNet 2.0's."""

import json

import numpy as onp
import pytest

from gluonish import nd, sym

x, y, n = map(sym.var, "xyn")


def test_the_number_that_set_value_takes_is_no_input():
    assert sym._internal._set_value(src=1.0).list_arguments() == []


def test_inserting_a_number_does_not_keep_the_shape():
    attrs = {"val": "1.0", "int_ind": "0", "axis": "0"}
    nodes = [
        {"op": "null", "name": "x", "inputs": []},
        {"op": "_npi_insert_scalar", "name": "longer", "attrs": attrs, "inputs": [[0, 0, 0]]},
        {"op": "null", "name": "y", "inputs": []},
        {"op": "elemwise_add", "name": "total", "inputs": [[1, 0, 0], [2, 0, 0]]},
    ]
    total = sym.fromjson(json.dumps({"nodes": nodes, "arg_nodes": [0, 2], "heads": [[3, 0, 0]]}))
    assert total.infer_shape(x=(3,))[0] == [(3,), (4,)]
    assert total.infer_shape_partial(y=(4,))[0][0] != (4,)


@pytest.mark.parametrize("name", ["quadratic", "gradientmultiplier", "div_sqrt_dim"])
def test_the_data_gets_its_shape_from_the_result(name):
    total = sym.elemwise_add(getattr(sym.contrib, name)(x), y)
    assert total.infer_shape_partial(y=(2, 3))[0] == [(2, 3), (2, 3)]


def test_a_known_size_is_broadcast_over_an_unknown_one():
    dense = sym.FullyConnected(sym.broadcast_mul(x, y), num_hidden=4, no_bias=True)
    assert dense.infer_shape_partial(x=(-1, 2), y=(3, 1))[:2] == (
        [(-1, 2), (3, 1), (4, 2)],
        [(3, 4)],
    )


def test_an_operator_of_integers_has_shapes_before_it_has_dtypes():
    masked = sym.np.bitwise_and(x.as_np_ndarray(), y.as_np_ndarray())
    assert masked.infer_shape(x=(2, 1), y=(3,))[1] == [(2, 3)]


def test_shapes_that_follow_from_values_are_told_apart():
    a = x.as_np_ndarray()
    dynamic = sym.contrib.boolean_mask(x, y) + 1, sym.np.unique(a), sym.npx.nonzero(a)
    fixed = x, sym.np.repeat(a, 2), sym.contrib.foreach(lambda row, s: (row, s), x, y)[0]
    assert [s.has_dynamic_shape_op() for s in (*dynamic, *fixed)] == [True] * 3 + [False] * 3


def test_log_probabilities_have_the_dtype_of_the_probabilities():
    draws = sym.sample_categorical(x, get_prob=True)
    assert draws.infer_type_partial(x="float64")[1] == [onp.int32, onp.float64]


WITH_LENGTHS = {
    "ctc_loss": lambda: sym.CTCLoss(x, y, n, use_data_lengths=True),
    "hawkesll": lambda: sym.contrib.hawkesll(x, valid_length=n),
    "mask_like": lambda: sym.contrib.sldwin_atten_mask_like(x, y, n, w=1, symmetric=True),
}


@pytest.mark.parametrize("make", WITH_LENGTHS.values(), ids=list(WITH_LENGTHS))
def test_whole_lengths_do_not_make_the_data_whole(make):
    assert make().infer_type_partial(n="int32")[0][0] is None


def test_dynamic_reshape_takes_its_shape_as_an_input():
    reshaped = sym.contrib.dynamic_reshape(x, y)
    assert reshaped.list_arguments() == ["x", "y"]
    (result,) = reshaped.eval(x=nd.arange(6), y=nd.array([2, -1], dtype="int32"))
    assert result.asnumpy().tolist() == [[0, 1, 2], [3, 4, 5]]
