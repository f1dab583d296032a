"""The tests of single operators that the onnx package ships: each passes, or is refused at import."""

import functools
import warnings

import numpy as onp
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from gluonish import np
from gluonish._core.base.errors import UnsupportedError
from gluonish.contrib.onnx import import_to_gluon

pytestmark = pytest.mark.registry
PLAIN = {*range(1, 14)} - {onnx.TensorProto.STRING}


@functools.cache
def numeric_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    ends = lambda graph: (*graph.input, *graph.output)  # noqa: E731
    return [
        x for x in cases if all(v.type.tensor_type.elem_type in PLAIN for v in ends(x.model.graph))
    ]


def as_numpy(x):
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else onp.asarray(x)


def check(case, net):
    for inputs, outputs in case.data_sets:
        found = net(*(np.array(x, x.dtype) for x in map(as_numpy, inputs)))
        for x, wanted in zip(found if type(found) is list else [found], outputs, strict=True):
            onp.testing.assert_allclose(
                x.asnumpy(), as_numpy(wanted), case.rtol, case.atol, strict=True
            )


def test_nine_in_ten_pass_and_none_is_wrong(tmp_path):
    refused, wrong = 0, {}
    for case in numeric_cases():
        onnx.save(case.model, tmp_path / "m.onnx")
        try:
            net = import_to_gluon(tmp_path / "m.onnx")
        except UnsupportedError:
            refused += 1
            continue
        try:
            check(case, net)
        except Exception as error:
            wrong[case.name] = str(error)[:300]
    assert not wrong
    assert len(numeric_cases()) > 1000 and refused <= len(numeric_cases()) / 10
