"""The loader: its fast path, its randomness, and how its workers fail and end."""

import collections
import multiprocessing
import random
import sys
import threading
import time
import traceback

import numpy as onp
import pytest

import gluonish as mx
from gluonish.gluon import data
from gluonish.gluon.data import DataLoader, batchify
from gluonish.gluon.data.vision import transforms as T

IMAGES = onp.random.default_rng(0).integers(0, 256, (10, 8, 6, 3), dtype="uint8")
NUMBERS = data.SimpleDataset(list(range(12)))


def pictures():
    return data.ArrayDataset(mx.np.array(IMAGES, dtype="uint8"), onp.arange(10))


def workers_alive():
    return [t for t in threading.enumerate() if t.name.startswith("gluonish-loader")]


def joined(loader):
    return onp.concatenate([batch[0].asnumpy() for batch in loader])


def test_whole_batches_equal_single_samples(counted):
    steps = T.Compose(
        [T.CenterCrop(4), T.Resize(8, interpolation=0), T.ToTensor(), T.Normalize(0.5, 2)]
    )
    whole = pictures().shard(2, 1).transform_first(steps)
    single = whole.transform(lambda x, y: (x, y))
    expected = (
        IMAGES[5:, 2:6, 1:5].repeat(2, 1).repeat(2, 2).transpose(0, 3, 1, 2) / 255 - 0.5
    ) / 2
    assert whole._gatherer() and not single._gatherer()
    for dataset in (whole, single):
        assert joined(DataLoader(dataset, 3)) == pytest.approx(expected, abs=1e-6)
    assert counted("compiles") == 0


def test_overridden_methods_and_hooks_are_not_bypassed():
    class Inverted(data.ArrayDataset):
        def __getitem__(self, idx):
            return [255 - field for field in super().__getitem__(idx)]

    class Doubled(T.ToTensor):
        def forward(self, x):
            return super().forward(x) * 2

    hooked, calls = T.ToTensor(), []
    hooked.register_forward_hook(lambda *_: calls.append(1))
    assert (joined(DataLoader(Inverted(IMAGES, IMAGES), 4)) == 255 - IMAGES).all()
    assert joined(DataLoader(pictures().transform_first(Doubled()), 4)).max() == 2
    joined(DataLoader(pictures().transform_first(T.Compose([hooked])), 4))
    assert len(calls) == 10


def test_a_batch_of_matrices_is_not_taken_for_one_image():
    with pytest.raises(mx.MXNetError, match=r"(?s)sample 0.*axis of one channel"):
        list(DataLoader(data.ArrayDataset(IMAGES[..., 0]).transform(T.ToTensor()), 4))


def test_samples_of_every_size_compile_nothing(counted):
    def prepared(n):
        x = mx.np.array(onp.ones((20 + n, 31 + 2 * n, 3)), dtype="uint8")
        x = T.RandomResizedCrop(9)(mx.image.resize_short(x, 15 + n).astype("float32") * 2 - 1)
        return mx.np.transpose(x, (2, 0, 1)) + mx.np.random.uniform(size=(3, 9, 9)) * 0

    for batch in DataLoader(
        NUMBERS.take(4).transform(prepared), 2, num_workers=2, thread_pool=True
    ):
        assert batch.asnumpy() == pytest.approx(1, abs=1e-4)
    assert counted("compiles") == 0


@pytest.mark.parametrize("whole", [True, False])
def test_augmentation_follows_the_seed_and_not_the_workers(whole):
    def dawdle(x):
        time.sleep(random.random() / 1000)
        return x

    steps = [
        T.RandomCrop(5, pad=2),
        T.RandomFlipLeftRight(),
        T.RandomColorJitter(0.3, 0.3, 0.3, 0.3),
    ]
    same = data.ArrayDataset(IMAGES[[0] * 12], onp.arange(12))
    dataset = same.transform_first(T.Compose(steps if whole else [dawdle, *steps]))

    def run(seed, **options):
        mx.random.seed(seed)
        loader = DataLoader(dataset, 2, shuffle=True, **options)
        return [
            (x.asnumpy().tobytes(), y.tolist(), mx.np.random.uniform().item())
            for _ in range(2)
            for x, y in loader
        ]

    first = run(1)
    assert first == run(1, num_workers=3) == run(1, num_workers=1, prefetch=0) != run(2)
    assert first == run(1, num_workers=2, thread_pool=True)
    images, labels, _ = zip(*first, strict=True)
    assert len(set(images)) == 12 and labels[:6] != labels[6:]
    assert all(batch[: len(batch) // 2] != batch[len(batch) // 2 :] for batch in images)


class Awkward(Exception):
    def __init__(self, a, b):
        super().__init__(f"{a} and {b}")


@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 2, "thread_pool": True}, {"num_workers": 2}], ids=str
)
@pytest.mark.parametrize(
    ("error", "caught_as"),
    [
        (KeyError("colour"), KeyError),
        (OSError(5, "colour"), OSError),
        (Awkward("colour", 2), Awkward),
        (StopIteration("colour"), mx.MXNetError),
    ],
)
def test_a_failing_sample_is_named(workers, error, caught_as):
    def fail_at_seven(n):
        if n == 7:
            raise error
        return n

    seen = []
    with pytest.raises(caught_as) as raised:
        seen.extend(DataLoader(NUMBERS.transform(fail_at_seven), 3, **workers))
    assert "sample 7" in str(raised.value) and "colour" in str(raised.value)
    cause = raised.value.__cause__
    assert (type(cause), cause.args) == (type(error), error.args)
    assert "in fail_at_seven" in "".join(traceback.format_exception(raised.value))
    assert getattr(raised.value, "errno", None) == getattr(error, "errno", None)
    assert len(seen) == 2 and not workers_alive()


def test_leaving_early_ends_the_threads():
    loader = DataLoader(NUMBERS, 1, num_workers=3, thread_pool=True)
    for _ in loader:
        assert len(workers_alive()) == 3
        break
    assert not workers_alive()
    with pytest.raises(KeyboardInterrupt):
        for _ in loader:
            raise KeyboardInterrupt
    assert not workers_alive() and len(list(loader)) == 12


def test_a_thread_that_exits_or_hangs_is_reported():
    with pytest.raises(mx.MXNetError, match="worker died"):
        list(DataLoader(NUMBERS.transform(sys.exit), 2, num_workers=2, thread_pool=True))
    release = threading.Event()
    with pytest.raises(multiprocessing.TimeoutError, match=r"samples \[0, 1\]"):
        stuck = NUMBERS.transform(lambda n: release.wait())
        list(DataLoader(stuck, 2, num_workers=1, thread_pool=True, timeout=0.05))
    release.set()
    for worker in workers_alive():
        worker.join()


def test_prefetching_is_bounded():
    fetched = []
    batches = iter(
        DataLoader(
            NUMBERS.transform(lambda n: fetched.append(n) or n), 1, num_workers=1, thread_pool=True
        )
    )
    next(batches)
    time.sleep(0.05)
    assert max(fetched) <= 2


@pytest.mark.parametrize(
    "workers", [{}, {"num_workers": 1}, {"num_workers": 1, "processes": True}], ids=str
)
def test_batches_go_to_the_device_in_the_dialects_class(dialect, workers):
    x, y = next(iter(DataLoader(pictures(), 2, device=mx.cpu(1), **workers)))
    assert x.device == y.device == mx.cpu(1)
    assert type(x) is type(y) is (mx.np.ndarray if dialect == "2.0" else mx.nd.NDArray)


def test_named_tuples_and_ordered_dicts_go_to_the_device():
    Pair = collections.namedtuple("Pair", "x more")

    def join(samples):
        return Pair(mx.np.array(samples), collections.OrderedDict(y=mx.np.array(samples)))

    batch = next(iter(DataLoader(NUMBERS, 2, batchify_fn=join, device=mx.cpu(1))))
    assert batch.x.device == batch.more["y"].device == mx.cpu(1)
    assert type(batch.more) is collections.OrderedDict


def test_dicts_strings_and_pandas():
    batch = next(iter(DataLoader([{"x": [1, 2], "id": "a"}, {"x": [3, 4], "id": "b"}], 2)))
    assert batch["id"] == ["a", "b"] and [field.tolist() for field in batch["x"]] == [
        [1, 3],
        [2, 4],
    ]
    frame = pytest.importorskip("pandas").DataFrame({"a": [1, 2], "b": [3, 4]}, index=[1, 0])
    x, y = next(iter(DataLoader(data.ArrayDataset(frame, frame.b), 2)))
    assert (x.tolist(), y.tolist()) == ([[1, 3], [2, 4]], [3, 4])


def test_bucketing_visits_every_sample_in_few_shapes():
    lengths = onp.random.default_rng(0).integers(1, 90, 200)
    sampler = data.BucketSampler(lengths, 8, num_buckets=4, shuffle=True)
    padded = batchify.Pad(-1, round_to=sampler.bounds)
    dataset = [[i] * length for i, length in enumerate(lengths)]
    batches = [b.asnumpy() for b in DataLoader(dataset, batch_sampler=sampler, batchify_fn=padded)]
    assert len(batches) == len(sampler) and len({batch.shape[1] for batch in batches}) == 4
    found = {row[0]: (row >= 0).sum() for batch in batches for row in batch}
    assert found == dict(enumerate(lengths))
    assert sum(batch.size for batch in batches) < 1.3 * lengths.sum()


def test_append_keeps_shapes():
    samples = [onp.ones((2, 3)), [4]]
    assert [x.shape for x in batchify.Append(batch_axis=1)(samples)] == [(2, 1, 3), (1, 1)]
    assert [x.shape for x in batchify.Append(expand=False)(samples)] == [(2, 3), (1,)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: DataLoader(NUMBERS), "batch_size"),
        (lambda: DataLoader(NUMBERS, 0), "positive"),
        (lambda: DataLoader(NUMBERS, 2, True, [0]), "both shuffle"),
        (lambda: DataLoader(NUMBERS, 2, batch_sampler=[[0]]), "leave out batch_size"),
        (lambda: DataLoader(NUMBERS, 2, processes=True), "num_workers"),
        (lambda: DataLoader(NUMBERS, 2, device=mx.tpu(99)), "no device"),
        (lambda: list(DataLoader([onp.ones(2), onp.ones(3)], 2)), r"(?s)\(3,\) at position 1.*Pad"),
        (lambda: list(DataLoader([None], 1)), "cannot be put in a batch"),
        (lambda: data.BucketSampler([3, 9], 2, bounds=[4]), "sample 1 fits no bucket"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(mx.MXNetError, match=message):
        mistake()
