"""What the comparison kit cannot ask MXNet: where it is wrong, and what it does not check."""

import numpy as onp
import pytest

from gluonish import MXNetError, autograd, nd, np, npx, operator

contrib = nd.contrib


def softmax_gradient(shape, label, head=None, **attrs):
    x = nd.zeros(shape)
    x.attach_grad()
    with autograd.record():
        y = nd.SoftmaxOutput(x, nd.array(label), **attrs)
    y.backward(None if head is None else nd.array(head))
    return x.grad.asnumpy().ravel().tolist()


def test_softmax_output_honours_what_mxnet_does_not():
    assert softmax_gradient((1, 2), [1], head=[[2, 6]], out_grad=True) == [1, -3]
    assert softmax_gradient((1, 2, 1), [[1]], multi_output=True, smooth_alpha=0.25) == [0.25, -0.25]
    with pytest.raises(MXNetError, match="preserve_shape"):
        softmax_gradient((1, 2, 2), [[0, 1]])


def test_zeros_like_and_ones_like_take_the_dtype_that_their_data_has():
    x = nd.array([5, 6], dtype="int64")
    zeros, units = nd.zeros_like(x, dtype="int64"), nd.ones_like(x, dtype=onp.int64)
    assert (zeros.tolist(), units.tolist(), units.dtype) == ([0, 0], [1, 1], onp.int64)


def test_the_background_may_be_any_class():
    chances, anchor = np.array([[[0.25], [0.125], [0.625]]]), np.array([[[0, 0, 1, 1]]])
    rows = npx.multibox_detection(
        chances, np.zeros((1, 4)), anchor, background_id=2, nms_threshold=0
    )
    assert rows.tolist() == [[[0, 0.25, 0, 0, 1, 1]]]


def test_unique_classes_start_log_uniform():
    classes, draws = nd._internal._sample_unique_zipfian(5, (4000, 1))
    edges = onp.log([1, 1.5, 2.5, 3.5, 4.5, 5]) / onp.log(5)
    assert onp.bincount(classes.asnumpy()[:, 0]) / 4000 == pytest.approx(onp.diff(edges), abs=0.025)
    assert (draws.asnumpy() == 1).all()


class Failing(operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        if in_data[0].sum().asscalar() < 0:
            raise KeyError("negative")
        self.assign(out_data[0], req[0], in_data[0] - in_data[1])


@operator.register("difference")
class DifferenceProp(operator.CustomOpProp):
    def list_arguments(self):
        return ["a", "b"]

    def infer_shape(self, in_shape):
        return [in_shape[0]] * 2, [in_shape[0]]

    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Failing()


def test_a_custom_operator_takes_named_inputs_and_raises_its_own_errors():
    one, out = nd.ones(1), nd.zeros(1)
    assert nd.Custom(b=one, a=3 * one, op_type="difference", out=out) is out
    assert out.asscalar() == 2
    with pytest.raises(KeyError, match="negative"):
        nd.Custom(-one, one, op_type="difference")


def ones(*shape):
    return nd.ones(shape)


MISTAKES = {
    "wrong inputs": lambda: nd.Custom(ones(1), op_type="difference"),
    "bad b": lambda: nd.Custom(ones(1), ones(2), op_type="difference"),
    "takes a name": lambda: operator.register(DifferenceProp),
    "columns of their own": lambda: contrib.box_nms(ones(2, 6), id_index=1),
    "unknown format": lambda: contrib.box_iou(ones(4), ones(4), format="centre"),
    "threshold is missing": lambda: contrib.bipartite_matching(ones(2, 2)),
    "sequence of numbers": lambda: contrib.MultiBoxPrior(ones(1, 1, 2, 2), sizes="large"),
    "use MultiProposal": lambda: contrib.Proposal(ones(2, 24, 2, 2), ones(2, 48, 2, 2), ones(2, 3)),
    "number of channels": lambda: contrib.PSROIPooling(ones(1, 3, 4, 4), ones(1, 5), 1, 1, 2),
    "go together": lambda: contrib.BilinearResize2D(ones(1, 1, 2, 2), ones(1, 1, 3, 3)),
    "3 equal part": lambda: contrib.interleaved_matmul_selfatt_qk(ones(1, 1, 8), 2),
    "bad label": lambda: nd.LinearRegressionOutput(ones(2, 3), ones(2)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_are_named(message):
    with pytest.raises(MXNetError, match=message):
        MISTAKES[message]()


@pytest.mark.parametrize("name", ["add_n", "concat", "multi_all_finite", "multi_sum_sq", "stack"])
def test_a_list_is_not_taken_for_one_of_several_arrays(name):
    with pytest.raises(MXNetError, match="unpack it"):
        getattr(nd, name)([nd.ones((2, 2)), nd.ones((2, 2))])
