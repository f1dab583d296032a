"""Shuffles and augmentations that follow NumPy's or Python's seed, and what the iterators take."""

import functools
import random
import struct
import warnings

import mxnet as mx
import numpy as onp
from mxnet import image, io, nd
from mxnet.gluon import data

from tests.parity.cases.data import archive, epochs, in_folder, written
from tests.parity.kit import BOTH, Cases

cases = Cases(hybrid=False, frontend="nd", dialects=BOTH)
LEGACY = {"dialects": ("1.9",)}
ROWS = onp.arange(14).reshape(7, 2)
PICTURE = onp.random.RandomState(0).randint(0, 256, (30, 50, 3))


def case(name, **options):
    """Register a script that is given an empty folder, with all three generators seeded."""

    def register(script):
        def seeded(folder):
            for generator in (random, onp.random, mx.random):
                generator.seed(3)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*(has no effect|is unknown)")
                # The last draws show that as many were taken as in MXNet.
                return script(folder), random.random(), onp.random.rand()

        cases.script(name, in_folder(seeded), **options)

    return register


@case("samplers")
def _(folder):
    loader = data.DataLoader(list(range(7)), 3, shuffle=True, num_workers=1, thread_pool=True)
    orders = [list(map(int, data.RandomSampler(7))) for _ in range(2)]
    return str(orders), [[batch.asnumpy() for batch in loader] for _ in range(2)]


@case("array_iterator", **LEGACY)
def _(folder):
    onp.random.seed(4)
    x = onp.random.rand(7, 2)
    lasts = "pad", "discard", "roll_over", "keep"
    return [epochs(io.NDArrayIter(x, ROWS[:, 0], 3, True, last), 4) for last in lasts]


@case("array_iterator/unequal", **LEGACY)
def _(folder):
    make = functools.partial(io.NDArrayIter, ROWS[:4], {"b": ROWS, "a": ROWS[:6, 0]})
    return epochs(make(2)), epochs(make(3, True)), epochs(make(3, False, "discard"))


@case("array_iterator/kinds", **LEGACY)
def _(folder):
    steps = io.NDArrayIter(nd.arange(16).reshape(4, 4), None, 3, layout="TN")
    integers = io.NDArrayIter(nd.array(ROWS, dtype="int32"), None, 3, True)
    sparse = io.NDArrayIter(nd.array(ROWS).tostype("csr"), ROWS, 3, True, "discard")
    positions = [(integers.cursor, integers.getpad(), integers.idx.tolist()) for _ in integers]
    return epochs(steps, 1), str(positions), epochs(sparse, 2)[0]


@case("image_iterator", **LEGACY)
def _(folder):
    rec, index, _ = archive(folder)
    options = {"shuffle": True, "rand_crop": True, "rand_mirror": True}
    make = functools.partial(image.ImageIter, 2, (3, 4, 5), path_imgrec=rec, path_imgidx=index)
    items = [[[2, 5, i, 0.1, 0.2, 0.5, 0.6], f"{'ba'[i % 2]}/{i}.png"] for i in range(4)]
    boxes = image.ImageDetIter(2, (3, 6, 8), imglist=items, path_root=str(folder), shuffle=True)
    given = make(aug_list=[image.CenterCropAug((5, 4))], rand_crop=True)
    return epochs(make(**options)), epochs(boxes), epochs(given, 1)


@case("crops", **LEGACY)
def _(folder):
    x = nd.array(PICTURE)
    boxes = [image.random_crop(x, (9, 7))[1] for _ in range(3)]
    boxes += [image.random_size_crop(x, (9, 7), 0.2, (0.5, 2))[1] for _ in range(9)]
    boxes += [image.random_size_crop(x, (9, 7), 0.9, (0.5, 2), min_area=0.1)[1]]
    boxes += [image.random_size_crop(x, (9, 7), (0.99, 1), (0.1, 0.2))[1]]
    return str(boxes), image.random_rotate(x.transpose((2, 0, 1))[:1] / 255, (10, 40)).shape


@case("augmenters", tolerance=1e-4, **LEGACY)
def _(folder):
    jitter = {"brightness": 0.3, "contrast": 0.3, "saturation": 0.3, "hue": 0.2, "pca_noise": 0.1}
    steps = image.CreateAugmenter((3, 4, 5), 0, True, False, True, **jitter, rand_gray=0.3)
    return [image.SequentialAug(steps)(nd.array(PICTURE)) for _ in range(6)]


@case("box_augmenters", **LEGACY)
def _(folder):
    x = nd.array(PICTURE, dtype="uint8")
    label = onp.array([[0, 0.1, 0.2, 0.5, 0.6], [1, 0.6, 0.6, 0.9, 0.9]])
    steps = (
        image.DetRandomCropAug(),
        image.DetRandomPadAug(),
        image.CreateMultiRandCropAugmenter([0.1, 0.5, 0.9], (0.5, 2), (0.1, 0.6), skip_prob=0.2),
        image.DetRandomPadAug((0.5, 3), (1.1, 1.5)),
        image.DetHorizontalFlipAug(0.5),
    )
    samples = [step(x, label.copy()) for step in steps for _ in range(25)]
    return str([picture.shape for picture, _ in samples]), onp.vstack([y for _, y in samples])


@case("keywords", **LEGACY)
def _(folder):
    images = written(folder / "x", struct.pack(">4I", 0x803, 4, 2, 2) + bytes(range(16)))
    digits = written(folder / "y", struct.pack(">2I", 0x801, 4) + bytes(range(4)))
    table = written(folder / "x.csv", "1,2\n3,4\n")
    records = {"path_imgrec": archive(folder)[0], "data_shape": "(3, 4, 5)", "batch_size": "2"}
    records |= {"preprocess_threads": 1, "verbose": False}
    iterators = (
        io.MNISTIter(
            image=images, label=digits, batch_size=2, shuffle="False", silent=1, data_shape=(4,)
        ),
        io.CSVIter(data_csv=table, data_shape="(2,)", batch_size=1, shuffle=True, label_name="y"),
        io.ImageRecordIter(**records, mirror="true", min_random_area=0.5, max_random_h=9),
        io.ImageRecordIter(**records, mean_img=str(folder / "mean.bin")),
        io.ImageRecordIter(**records, mean_r=9, mean_img=str(folder / "mean.bin")),
        io.ImageRecordIter_v1(**records, mean_g=3, scale=0.5),
        io.ImageRecordUInt8Iter(**records, mean_r=9, scale=0.5),
        io.ImageRecordUInt8Iter_v1(**records),
        io.ImageRecordInt8Iter(**records, mean_r=128, mean_g=128, mean_b=128),
    )
    first = iterators[1].getdata().asnumpy(), str(isinstance(iterators[1], io.MXDataIter))
    return first, [epochs(iterator, 1) for iterator in iterators]


@case("first_loader", **LEGACY)
def _(folder):
    loader = data.dataloader.DataLoaderV1(data.ArrayDataset(ROWS, ROWS[:, 0]), 3, True)
    return len(loader), list(loader)


cases.error("too_few_labels", lambda: list(io.NDArrayIter(ROWS, ROWS[:3], 2)), **LEGACY)
