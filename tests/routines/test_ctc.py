"""CTC's routine against the plain operator."""

import numpy as np
import pytest

from gluonish import autograd, nd
from gluonish._ops.nn.ctc import ctc_loss
from tests.routines.support import check

FIRST = np.array([[1, 2, 3, 4], [2, 2, 0, 0], [0, 0, 0, 0], [4, 4, 4, 1]], "float32")


def scores(frames, scale=1):
    return scale * np.random.default_rng(0).standard_normal((frames, 4, 5), "float32")


@pytest.mark.parametrize("frames", [4, 9, 60])  # in 4 the last label does not fit
@pytest.mark.parametrize("blank_label", ["first", "last"])
def test_padded_labels(frames, blank_label):
    label = FIRST - (blank_label == "last")
    check(ctc_loss, scores(frames), label, None, None, wrt=[0, 1], blank_label=blank_label)


def test_lengths_hide_whatever_the_padding_holds():
    data, lengths = scores(9), np.array([9, 5, 0, 20], "int32")
    data[5:, 1] = np.nan
    check(ctc_loss, data, FIRST, lengths, np.array([3, 4, 0, 2], "float32"), wrt=[0])


def test_scores_far_apart():
    check(ctc_loss, scores(30, scale=300), FIRST, None, None, wrt=[0], tolerance=1e-3)


def test_a_stray_label_and_an_impossible_one():
    data, label = scores(9), FIRST.copy()
    label[0, 1], data[:, 1, 2] = 7, -np.inf
    check(ctc_loss, data, label, None, None, wrt=[0])


def test_new_lengths_are_not_traced(monkeypatch):
    def gradient(frames, symbols):
        data = nd.array(scores(frames))
        data.attach_grad()
        with autograd.record():
            loss = nd.ctc_loss(data, nd.array(FIRST[:, :symbols]))
        loss.backward()
        return data.grad.asnumpy()

    gradient(11, 3)
    monkeypatch.delattr("jax.make_jaxpr")
    for frames, symbols in [(12, 3), (17, 3)]:
        np.testing.assert_allclose(gradient(frames, symbols).sum(2), 0, atol=1e-5)
