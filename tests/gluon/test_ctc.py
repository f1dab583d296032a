"""CTC and its decoders, against the enumeration of every path."""

import collections
import itertools
import math

import numpy as onp
import pytest
from scipy.special import log_softmax, softmax

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx

FRAMES, CLASSES = 5, 3


def collapsed(path, blank):
    return tuple(symbol for symbol, _ in itertools.groupby(path) if symbol != blank)


def enumerated(scores, blank):
    """For each label, how much of the probability passes through each frame and class."""
    p, frames = softmax(scores, 1), range(len(scores))
    found = collections.defaultdict(lambda: onp.zeros(scores.shape))
    for path in itertools.product(range(CLASSES), repeat=len(scores)):
        found[collapsed(path, blank)][frames, path] += p[frames, path].prod()
    return found


def padded(labels, width, padding):
    return onp.array([[*label, *[padding] * (width - len(label))] for label in labels])


@pytest.mark.parametrize(("blank_label", "blank", "padding"), [("first", 0, 0), ("last", 2, -1)])
def test_every_label_agrees_with_enumeration(blank_label, blank, padding):
    """Among them are the empty one, repeats, and those that do not fit."""
    symbols = [k for k in range(CLASSES) if k != blank]
    labels = [label for n in range(5) for label in itertools.product(symbols, repeat=n)]
    scores = onp.random.default_rng(0).normal(0, 2, (FRAMES, CLASSES))
    samples = list(itertools.product([1, 3, FRAMES], labels))
    lengths = onp.array([frames for frames, _ in samples])
    data = onp.where(onp.arange(FRAMES)[:, None, None] < lengths[:, None], scores[:, None], onp.nan)

    x = np.array(data)
    x.attach_grad()
    with autograd.record():
        label = np.array(padded([label for _, label in samples], 4, padding))
        loss = npx.ctc_loss(x, label, np.array(lengths), blank_label=blank_label)
    loss.backward()

    tables = {frames: enumerated(scores[:frames], blank) for frames in set(lengths)}
    wanted, gradient = onp.zeros(len(samples)), onp.zeros(data.shape)
    for i, (frames, label) in enumerate(samples):
        if (through := tables[frames].get(label)) is not None:
            wanted[i] = -onp.log(through[0].sum())
            gradient[:frames, i] = softmax(scores[:frames], 1) - through / through[0].sum()
    assert (wanted == 0).any()
    onp.testing.assert_allclose(loss.asnumpy(), wanted, atol=2e-5)
    onp.testing.assert_allclose(x.grad.asnumpy(), gradient, atol=2e-5)


def test_thousands_of_frames():
    """With even scores, every alignment is as likely as any other, and they can be counted."""
    frames, symbols, classes = 4000, 300, 30
    x = np.zeros((1, frames, classes))
    x.attach_grad()
    with autograd.record():
        loss = gluon.loss.CTCLoss()(x, np.array([onp.arange(symbols) % 2]))
    loss.backward()
    alignments = math.comb(frames + symbols, 2 * symbols)
    assert loss.item() == pytest.approx(frames * math.log(classes) - math.log(alignments), rel=1e-5)
    through = 1 / classes - x.grad.asnumpy()[0]
    onp.testing.assert_allclose(through.sum(1), 1, atol=1e-3)
    onp.testing.assert_allclose(through[:, -1], through[::-1, -1], atol=2e-3)
    first_is_blank = math.comb(frames - 1 + symbols, 2 * symbols) / alignments
    assert through[0, -1] == pytest.approx(first_is_blank, abs=3e-3)


def test_extreme_scores_and_stray_labels():
    never = -onp.inf
    frames = [[0, 0, never]] * 2, [[0, 0, never]] * 2, [[1e6, 0, 0]] * 2, *[[[0, 0, 0]] * 2] * 2
    x = np.array(onp.swapaxes(frames, 0, 1))
    loss = npx.ctc_loss(x, np.array([[1], [2], [1], [3], [-1]]))
    onp.testing.assert_allclose(
        loss.asnumpy(), [-onp.log(0.75), onp.inf, 1e6, onp.nan, onp.nan], 1e-5
    )


def test_labels_of_no_width_and_samples_of_no_frames():
    x = np.zeros((3, 2, 4), dtype="float16")
    loss = npx.ctc_loss(x, np.zeros((2, 0)), np.array([3, 0]))
    assert loss.dtype == "float16"
    onp.testing.assert_allclose(loss.asnumpy(), [3 * onp.log(4), 0], rtol=1e-3)


def test_the_names_in_nd_are_one_function():
    assert nd.CTCLoss is nd.ctc_loss is nd.contrib.CTCLoss is nd.contrib.ctc_loss


@pytest.mark.parametrize(("blank_label", "blank", "padding"), [("first", 0, 0), ("last", 2, -1)])
def test_decoders_agree_with_enumeration(blank_label, blank, padding):
    scores = onp.random.default_rng(1).normal(0, 1, (12, FRAMES, CLASSES))
    lengths = 1 + onp.arange(12) % FRAMES
    inputs, options = (
        (nd.array(scores), nd.array(lengths)),
        {"blank_label": blank_label, "layout": "NTC"},
    )
    greedy, sizes = (x.asnumpy() for x in npx.ctc_greedy_decode(*inputs, **options))
    best_paths = [
        collapsed(row[:n].argmax(1), blank) for row, n in zip(scores, lengths, strict=True)
    ]
    onp.testing.assert_array_equal(greedy, padded(best_paths, FRAMES, padding))
    assert sizes.tolist() == list(map(len, best_paths))

    results = npx.ctc_beam_decode(*inputs, **options, beam_size=64, top_paths=4)
    assert all(type(x) is nd.NDArray for x in results)
    for row, n, *beam in zip(scores, lengths, *(x.asnumpy() for x in results), strict=True):
        p = {label: through[0].sum() for label, through in enumerated(row[:n], blank).items()}
        best = sorted(p, key=p.get, reverse=True)[:4]
        spare = 4 - len(best)  # one frame has only three labels
        onp.testing.assert_array_equal(beam[0], padded(best + [()] * spare, FRAMES, padding))
        assert beam[1].tolist() == [*map(len, best), *[0] * spare]
        onp.testing.assert_allclose(onp.exp(beam[2]), [*map(p.get, best), *[0] * spare], atol=1e-6)


def test_a_narrow_beam_gives_distinct_labels_and_lower_bounds():
    scores = onp.random.default_rng(2).normal(0, 1, (7, 1, CLASSES))
    results = npx.ctc_beam_decode(np.array(scores), beam_size=3, top_paths=3)
    labels, lengths, log_p = (x.asnumpy()[0] for x in results)
    labels = [tuple(label[:n]) for label, n in zip(labels, lengths, strict=True)]
    exact = enumerated(scores[:, 0], 0)
    assert len(set(labels)) == 3
    assert (onp.exp(log_p) <= [exact[label][0].sum() + 1e-6 for label in labels]).all()
    assert log_p[0] >= log_softmax(scores, 2).max(2).sum()


MISTAKES = {
    "'first', 'last'": lambda x: npx.ctc_loss(x, x[0], blank_label="none"),
    "use_data_lengths is True": lambda x: npx.ctc_loss(x, x[0], use_data_lengths=True),
    "use_label_lengths is False": lambda x: npx.ctc_loss(x, x[0], None, x[0, 0], None, False),
    "CTCLoss.*three axes": lambda x: gluon.loss.CTCLoss()(x[0], x[0]),
    "top_paths <= beam_size": lambda x: npx.ctc_beam_decode(x, beam_size=2, top_paths=3),
    "NaN": lambda x: npx.ctc_beam_decode(x * onp.nan),
    "'TNC', 'NTC'": lambda x: npx.ctc_greedy_decode(x, layout="NCT"),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=list(MISTAKES))
def test_mistakes_are_explained(message, mistake):
    with pytest.raises(mx.MXNetError, match=f"(?s){message}"):
        mistake(np.ones((2, 2, 2)))
