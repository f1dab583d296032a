"""Generation, on a model whose next token depends on the last by a known table."""

import itertools

import numpy as onp
import pytest
from scipy.special import log_softmax

import gluonish as mx
from gluonish import np
from gluonish.base import MXNetError
from gluonish.gluon import nn

TABLE = onp.log(
    [[0.05, 0.5, 0.3, 0.15], [0.3, 0.25, 0.22, 0.23], [0.02, 0.03, 0.05, 0.9], [0.1, 0.1, 0.7, 0.1]]
)


class Chain(nn.LanguageModel):
    def __init__(self, passes_cache=True):
        super().__init__()
        self.table, self.passes_cache = np.array(TABLE, "float32"), passes_cache
        self.layer = nn.TransformerDecoderLayer(4, 2)
        self.initialize()

    def features(self, input_ids, positions, mask, cache, boost=None):
        x = self.table[input_ids]
        x = x + 0 * self.layer(x, mask=mask, cache=cache if self.passes_cache else None)
        return x if boost is None else x + boost[:, None]

    def logits(self, features):
        return features


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temperature": 1}, [0.05, 0.5, 0.3, 0.15]),
        ({"temperature": 0.5}, onp.array([0.0025, 0.25, 0.09, 0.0225]) / 0.365),
        ({"temperature": 0, "top_k": 3}, [0, 1, 0, 0]),
        ({"top_k": 2}, [0, 0.625, 0.375, 0]),
        ({"top_k": 9}, [0.05, 0.5, 0.3, 0.15]),
        ({"top_p": 0.85}, onp.array([0, 0.5, 0.3, 0.15]) / 0.95),
        ({"top_p": 0.01}, [0, 1, 0, 0]),
        ({"top_p": 0.6, "top_k": 2}, [0, 1, 0, 0]),
    ],
)
def test_sampling(options, expected):
    mx.random.seed(0)
    shares = (
        onp.bincount(onp.ravel(Chain().generate([[0]] * 4000, 1, **options)), minlength=4) / 4000
    )
    onp.testing.assert_allclose(shares, expected, atol=0.025)
    assert (shares == 0).tolist() == [x == 0 for x in expected]


def test_a_seed_repeats_a_text_and_a_stream_is_that_text():
    model = Chain()
    mx.random.seed(1)
    first, second = (model.generate([0], 30, temperature=1) for _ in range(2))
    mx.random.seed(1)
    assert list(model.stream([0], 30, temperature=1)) == first != second


def test_each_text_ends_by_itself():
    model = Chain()
    assert model.generate([[1, 0], [2]], 4, eos_token_id=2) == [[1, 0, 1, 0], [3, 2]]
    assert list(model.stream([[3], [2]], 9, eos_token_id=[2])) == [[2, 3], [None, 2]]
    assert model.generate([0], 0) == model.generate([0], 0, num_beams=2) == []


def test_enough_beams_find_the_likeliest_text():
    boosts = onp.array([[0, 0, 0, 0], [1, 0, -2, 0]], "float32")

    def likeliest(table):
        texts = itertools.product(range(4), repeat=3)
        return list(max(texts, key=lambda x: table[(0, *x[:2]), x].sum()))

    found = Chain().generate([[0], [3, 0]], 3, num_beams=16, boost=np.array(boosts))
    assert found == [likeliest(log_softmax(TABLE + boost, 1)) for boost in boosts]
    assert found[0] != Chain().generate([0], 3)


@pytest.mark.parametrize(
    ("prompts", "options", "message"),
    [
        ("a text", {}, "tokenizer.encode"),
        (["a", "b"], {}, "bad prompt"),
        ([], {}, "bad prompt"),
        ([[1], []], {}, "bad prompt"),
        ([0.5], {}, "bad prompt"),
        ([[1, 2]], {"attention_mask": [[1]]}, "shape of the prompts"),
        ([1], {"top_p": 0}, "bad top_p"),
        ([1], {"temperature": -1}, "bad temperature"),
        ([1], {"num_beams": 2, "top_k": 5}, "does not sample"),
        ([1], {"length_penalty": 2}, "for beam search"),
        ([1], {"boost": np.full((1, 4), onp.nan)}, "not finite"),
    ],
)
def test_mistakes(prompts, options, message):
    with pytest.raises(MXNetError, match=message):
        Chain().generate(prompts, 3, **options)


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_a_layer_that_misses_the_cache_is_noticed(is_hybrid):
    model = Chain(passes_cache=False)
    model.hybridize(is_hybrid)
    with pytest.raises(MXNetError, match="cache=cache"):
        model.generate([1], 3)
