"""Whose seed shuffles and augmenters follow. The parity topic ``seeded_data`` has MXNet's draws."""

import random

import numpy as np
import pytest

import gluonish as mx
from gluonish import checkpoint, gluon, image
from gluonish._core.runtime import rng
from tests.support import python

PICTURE = np.zeros((90, 90, 3), "uint8")


def order():
    return list(gluon.data.RandomSampler(12))


def places():
    return [image.random_crop(PICTURE, (2, 2))[1] for _ in range(3)]


def seed_all(seed):
    for generator in (random, np.random, mx.random):
        generator.seed(seed)


@pytest.mark.parametrize("is_ours_last", [False, True])
def test_numpys_seed_decides_beside_ours(is_ours_last):
    for seed in (21, 22, 21):
        np.random.seed(seed) if is_ours_last else mx.random.seed(7)
        mx.random.seed(7) if is_ours_last else np.random.seed(seed)
        reference = np.random.RandomState(seed)
        assert np.random.rand() == reference.rand()
        assert order() == reference.permutation(12).tolist()
        assert np.random.rand() == reference.rand()


def test_pythons_seed_decides_beside_ours():
    for seed in (21, 21, 22):
        random.seed(seed)
        reference = random.Random(seed)
        assert places()[0][:2] == (reference.randint(0, 88), reference.randint(0, 88))


def test_our_seed_alone_repeats_the_draws_though_the_others_were_seeded_once():
    random.seed(5)
    np.random.seed(5)
    runs = []
    for seed in (31, 32, 31, 32):
        mx.random.seed(seed)
        runs.append((order(), places()))
        np.random.rand(), random.random()
    assert runs[:2] == runs[2:] and runs[0][0] != runs[1][0] and runs[0][1] != runs[1][1]


FRESH = """
import os, random, sys, numpy as np, gluonish as mx
from tests.gluon.data.test_seeds import PICTURE, order, places

def draws(**workers):
    crops = mx.gluon.data.SimpleDataset([0] * 4).transform(lambda _: np.array(places()))
    return [batch.tolist() for batch in mx.gluon.data.DataLoader(crops, 2, **workers)]

def in_child(*seeded, **workers):
    if not os.fork():
        for generator in seeded:
            generator.seed(1)
        print(order(), draws(**workers), flush=True)
        os._exit(0)
    os.wait()

for _ in range(2):
    in_child(mx.random)
    in_child(random, np.random)
    in_child(random, np.random, num_workers=2, thread_pool=True)
"""


def test_either_seed_alone_repeats_a_program():
    lines = (done := python(FRESH)).stdout.splitlines()
    assert len(set(lines)) == 3 and lines[:3] == lines[3:], done.stderr
    reference = random.Random(1)
    assert f"[[[[{reference.randint(0, 88)}, {reference.randint(0, 88)}, 2, 2]" in lines[1]


@pytest.mark.parametrize("seed", [seed_all, mx.random.seed])
@pytest.mark.parametrize("resets_first", [False, True])
def test_a_checkpoint_resumes_every_draw(tmp_path, seed, resets_first):
    def run(start):
        seed(40 + start)
        net, path = gluon.nn.Sequential(), str(tmp_path / "{}.state")
        batches = mx.io.NDArrayIter(np.arange(9), batch_size=9, shuffle=True)
        jitter, found = image.ColorJitterAug(0.5, 0.5, 0.5), []
        if start:
            checkpoint.load(path.format(start - 1), net)
        for epoch in range(start, 4):
            if resets_first:
                batches.reset()
            shuffled = batches.next().data[0].tolist()
            found.append((shuffled, order(), places(), jitter(PICTURE + 9)[0, 0].tolist()))
            if not resets_first:
                batches.reset()
            checkpoint.save(path.format(epoch), net)
        return found

    whole = run(0)
    assert run(1) == whole[1:] and run(2) == whole[2:]
    assert len({tuple(epoch[0]) for epoch in whole}) == 4


def test_the_first_releases_state_goes_on_from_gluonishs_stream():
    seed_all(1)
    rng.set_state({"seed": 9, "streams": {}})
    wanted = np.random.default_rng(rng.Stream(9, "cpu(0)").take()).permutation(12)
    assert order() == wanted.tolist()


def test_an_array_iterator_cuts_the_layouts_batch_axis():
    x = np.arange(10).reshape(2, 5)
    batches = mx.io.NDArrayIter(x, x[0], 5, shuffle=True, layout="TN")
    data, label = (arrays[0].asnumpy() for arrays in (batches.next().data, batches.getlabel()))
    assert sorted(label) == list(range(5)) and (data == [label, label + 5]).all()


def test_shuffling_keeps_large_integers():
    ids = mx.nd.array(np.arange(4) + 2**40, dtype="int64")
    assert sorted(mx.io.NDArrayIter(ids, None, 4, True).next().data[0].tolist()) == ids.tolist()
