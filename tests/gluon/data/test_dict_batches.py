"""Batches of dicts, as a tokenized dataset has its rows."""

import pytest

from gluonish.base import MXNetError
from gluonish.gluon.data import DataLoader
from gluonish.gluon.data.batchify import Group, Pad, Stack

ROWS = [
    {
        "ids": [5, 6],
        "tags": (1, 2),
        "spans": [[0, 1]],
        "label": 1,
        "text": "a b",
        "words": ["a", "b"],
    },
    {"ids": [], "tags": (3,), "spans": [[0, 1], [2, 3]], "label": 0, "text": "c", "words": ["c"]},
]


def plain(batch):
    return {key: x if type(x) is list else x.tolist() for key, x in batch.items()}


@pytest.mark.parametrize("workers", [0, 1])
def test_each_key_is_padded_stacked_or_listed(workers):
    (batch,) = DataLoader(ROWS, 2, batchify_fn=Pad({"tags": -100}), num_workers=workers)
    assert batch["ids"].dtype == "int64"
    assert plain(batch) == {
        "ids": [[5, 6], [0, 0]],
        "tags": [[1, 2], [3, -100]],
        "spans": [[[0, 1], [0, 0]], [[0, 1], [2, 3]]],
        "label": [1, 0],
        "text": ["a b", "c"],
        "words": [["a", "b"], ["c"]],
    }


def test_a_group_picks_keys():
    batch = Group({"label": Stack(), "ids": Pad(9, round_to=3)})(ROWS)
    assert plain(batch) == {"label": [1, 0], "ids": [[5, 6, 9], [9, 9, 9]]}


@pytest.mark.parametrize(
    ("batchify", "message"),
    [
        (Stack(), r"batchify\.Pad\(\)"),
        (Pad({"labels": -100}), "no 'labels'"),
        (Group({"labels": Pad()}), "no 'labels'"),
        (Group(Pad(), Stack()), "for dicts"),
    ],
)
def test_mistakes(batchify, message):
    with pytest.raises(MXNetError, match=message):
        batchify(ROWS)
