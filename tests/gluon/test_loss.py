"""What the comparison with MXNet does not cover."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, nd, np
from gluonish.gluon import loss as L


def gradient(loss, pred, *others):
    pred, *others = map(np.array, (pred, *others))
    pred.attach_grad()
    with autograd.record():
        value = loss(pred, *others)
    value.backward()
    return pred.grad.asnumpy()


GRADIENTS = {  # worked out by hand
    "sigmoid at zero": (L.SigmoidBCELoss, ([0, 0], [0, 1]), [0.5, -0.5]),
    "logistic at zero": (L.LogisticLoss, ([0, 0], [-1, 1]), [0.5, -0.5]),
    "masked classes": (L.SoftmaxCELoss, ([[0, -onp.inf, 0]], [2]), [[0.5, 0, -0.5]]),
    "full Poisson": (lambda: L.PoissonNLLLoss(compute_full=True), ([0, 0], [0, 3]), [1, -2]),
    "a zero vector": (L.CosineEmbeddingLoss, ([[1, 1]], [[0, 0]], [1]), [[0, 0]]),
}


@pytest.mark.parametrize(("make", "inputs", "wanted"), GRADIENTS.values(), ids=list(GRADIENTS))
def test_gradients_at_awkward_points(make, inputs, wanted):
    onp.testing.assert_allclose(gradient(make(), *inputs), wanted, atol=1e-6)


def test_a_changed_weight_is_honoured():
    loss, x = L.SDMLLoss(), np.array([[0.0, 1], [2, 0], [1, 1]])
    plain = loss(x, x[::-1]).asnumpy()
    loss._weight = 3
    onp.testing.assert_allclose(loss(x, x[::-1]).asnumpy(), 3 * plain, rtol=1e-6)


def test_sdml_has_a_sample_in_each_row_as_in_mxnet():
    x = np.array([[0.0, 1], [2, 0], [1, 1]])
    with pytest.warns(UserWarning, match="batch_axis"):
        loss = L.SDMLLoss(batch_axis=1)
    assert loss(x, x[::-1]).tolist() == L.SDMLLoss()(x, x[::-1]).tolist()


def test_the_helpers_that_1_x_losses_import():
    x = L._reshape_like(nd, nd.array([1, 2, 3, 4]), nd.zeros((2, 2)))
    weighted = L._apply_weighting(nd, x, 2, sample_weight=nd.array([[1], [0]]))
    assert weighted.asnumpy().tolist() == [[2, 4], [0, 0]]


def test_mismatched_labels_name_the_loss_and_the_remedy():
    with pytest.raises(mx.MXNetError, match=r"(?s)SoftmaxCrossEntropyLoss.*sparse_label=False"):
        L.SoftmaxCELoss()(np.ones((2, 3)), np.ones((2, 3)))
