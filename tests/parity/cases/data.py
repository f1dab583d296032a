"""Datasets, samplers, loaders, the older iterators and record files."""

import functools
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as onp
from mxnet import cpu, image, io, nd, npx, recordio
from mxnet.gluon import data, utils

from tests.parity.kit import BOTH, Cases, normal

cases = Cases(hybrid=False, frontend="nd", dialects=BOTH)
LEGACY, MODERN = {"dialects": ("1.9",)}, {"dialects": ("2.0",), "frontend": "np"}
MAGIC = struct.pack("<I", 0xCED7230A)
PIXELS = onp.random.RandomState(0).randint(100, 256, (5, 6, 8, 3)).astype("uint8")


def in_folder(script):
    """The script, given an empty folder in place of ``hybridize``."""

    def run(_, *arrays):
        with tempfile.TemporaryDirectory() as folder:
            return script(Path(folder), *arrays)

    return run


def case(name, *inputs, **options):
    return lambda script: cases.script(name, in_folder(script), *inputs, **options)


def png(pixels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    head = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (b"IHDR" + head, b"IDAT" + rows, b"IEND")))


def written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def archive(folder):
    """Five pictures in a record file, as files, and in a list that has other labels."""
    writer = recordio.MXIndexedRecordIO(str(folder / "a.idx"), str(folder / "a.rec"), "w")
    for i, pixels in enumerate(PIXELS):
        writer.write_idx(10 + i, recordio.pack((0, i, 10 + i, 0), png(pixels)))
        written(folder / "ba"[i % 2] / f"{i}.png", png(pixels))
    writer.close()
    rows = "".join(f"{10 + i}\t{7 * i}\t{'ba'[i % 2]}/{i}.png\n" for i in range(5))
    return str(folder / "a.rec"), str(folder / "a.idx"), written(folder / "a.lst", rows)


def epochs(iterator, count=3):
    """All batches in one array for each input, and as text their pads and the arrays' descriptions."""
    batches, pads = [], []
    for _ in range(count):
        batches += [
            [x.copy() for x in batch.data + batch.label] + [batch.pad] for batch in iterator
        ]
        pads.append([batch.pop() for batch in batches[sum(map(len, pads)) :]])
        iterator.reset()
    joined = [onp.stack([x.asnumpy() for x in column]) for column in zip(*batches, strict=True)]
    described = [tuple(entry) for entry in iterator.provide_data + iterator.provide_label]
    return joined, str((pads, described, [type(x).__name__ for x in batches[0]]))


@case("samplers")
def _(folder):
    numbers = data.SimpleDataset(list(range(10)))
    results = [list(numbers.shard(3, i)) for i in range(3)]
    results += [list(numbers.take(n)) for n in (3, 20, None)]
    results += [
        list(numbers.filter(lambda x: x % 3)),
        list(numbers.sample(data.SequentialSampler(3, 4))),
    ]
    results += [list(data.ArrayDataset([1, 2], [3, 4]).transform(lambda a, b: a * b, lazy=False))]
    for last in ("keep", "discard", "rollover"):
        sampler = data.BatchSampler(data.SequentialSampler(5), 3, last)
        results += [(len(sampler), list(sampler)) for _ in range(3)]
    return str(results)


@case("loader", normal(5, 3), normal(5))
def _(folder, x, y):
    x, y = (a.as_np_ndarray() if npx.is_np_array() else a for a in (x, y))
    datasets = [
        data.ArrayDataset(x, y),
        data.ArrayDataset(onp.arange(10.0).reshape(5, 2), onp.arange(5)).transform_first(
            lambda a: -a
        ),
        data.SimpleDataset(y).transform(lambda a: a * 2),
        [(1, (2.5, True)), (3, (4.5, False))],
        [[1, 2, 3], [4, 5, 6]],
    ]
    return [list(data.DataLoader(dataset, 3)) for dataset in datasets]


@case("batchify", **MODERN)
def _(folder):
    make = data.batchify
    return (
        make.Pad(val=-1, round_to=4)([onp.ones(2, "int32"), onp.ones(5, "int32")]),
        make.Pad(val=0, dtype="float16")([onp.ones((2, 1)), onp.ones((1, 3))]),
        make.Group(make.Pad(val=9), make.Stack(), make.AsList())([([1, 2], 3, "a"), ([4], 5, "b")]),
        str([list(data.IntervalSampler(7, 3, rollover)) for rollover in (True, False)]),
    )


@case("split", normal(7, 4))
def _(folder, x):
    x = x.as_np_ndarray() if npx.is_np_array() else x
    loaded = utils.split_and_load(onp.arange(8).reshape(4, 2), [cpu(0), cpu(1)])
    return (
        utils.split_data(x, 3, even_split=False),
        utils.split_data(x, 2, batch_axis=-1),
        loaded,
        str([part.ctx for part in loaded]),
        str([utils.shape_is_known(shape) for shape in (None, (), (0, 2), (1, 2))]),
    )


@case("split_rnn_params", normal(2 * (8 * 3 + 8 * 2 + 8 * 4 + 8 * 2 + 32)), **MODERN)
def _(folder, x):
    return utils.split_rnn_params(x, "lstm", 2, 3, 2, True)


@case("record_bytes")
def _(folder):
    payloads = [b"", b"abcde", MAGIC, b"abcd" + MAGIC * 2 + b"e", b"a" + MAGIC, MAGIC + b"xyz"]
    payloads += [recordio.pack((9, 1.5, 2, 3), b"x"), recordio.pack((0, [1, 2], 2**40, 3), b"y")]
    paths = str(folder / "a.idx"), str(folder / "a.rec")
    writer = recordio.MXIndexedRecordIO(*paths, "w")
    for i, payload in enumerate(payloads):
        writer.write_idx(3 * i, payload)
    writer.close()
    reader = recordio.MXIndexedRecordIO(*paths, "r")
    return (
        [Path(path).read_bytes().hex() for path in paths],
        str((reader.keys, reader.read_idx(9), reader.read(), reader.seek(0))),
        str([reader.read() for _ in range(len(payloads) + 1)]),
        [tuple(recordio.unpack(payload)[0]) for payload in payloads[-2:]],
    )


@case("image_datasets")
def _(folder):
    (folder / "root").mkdir()
    rec, _, _ = archive(folder / "root")
    packed = data.vision.ImageRecordDataset(rec)
    results = [len(packed), packed[3], next(iter(data.DataLoader(packed, 2)))]
    for path in (folder / "root").glob("a.*"):
        path.rename(folder / path.name)
    filed = data.vision.ImageFolderDataset(str(folder / "root"))
    return [*results, str(filed.synsets), next(iter(data.DataLoader(filed, 5)))]


@case("image_list", **MODERN)
def _(folder):
    archive(folder)
    lists = "a.lst", [[[1, 2], "a/1.png"], [3, 4, "b/0.png"]]
    return [data.vision.ImageListDataset(str(folder), given)[1] for given in lists]


@case("array_iterators")
def _(folder):
    x = onp.arange(10).reshape(5, 2)
    return (
        [
            epochs(io.NDArrayIter(x, x[:, 0], 3, False, last), 4)
            for last in ("pad", "discard", "roll_over")
        ],
        epochs(io.NDArrayIter([x, x], {"b": x, "a": nd.array(x, dtype="int32")}, 7), 1),
        [epochs(io.ResizeIter(io.NDArrayIter(x, None, 2), 4, reset)) for reset in (True, False)],
        epochs(
            io.PrefetchingIter(io.NDArrayIter(x, x, 2), [{"data": "d"}], [{"softmax_label": "l"}])
        ),
        str(io.NDArrayIter(x, x, 2).next()),
    )


@case("table_iterators")
def _(folder):
    rows = written(folder / "x.csv", "".join(f"{i},1,2,-{i}\n" for i in range(5)))
    labels = written(folder / "y.csv", "5\n6\n7\n8\n9\n")
    images = written(
        folder / "x.idx", struct.pack(">4I", 0x803, 5, 2, 2) + bytes(range(0, 200, 10))
    )
    digits = written(folder / "y.idx", struct.pack(">2I", 0x801, 5) + bytes(range(5)))
    mnist = functools.partial(io.MNISTIter, image=images, label=digits, shuffle=False, silent=True)
    return (
        epochs(io.CSVIter(data_csv=rows, data_shape=(2, 2), batch_size=2)),
        epochs(
            io.CSVIter(
                data_csv=rows, data_shape=(4,), label_csv=labels, batch_size=3, dtype="int32"
            )
        ),
        epochs(mnist(batch_size=2)),
        epochs(mnist(batch_size=1, flat=True, num_parts=2, part_index=1)),
    )


@case("libsvm", **LEGACY)
def _(folder):
    path = written(folder / "x.txt", "1 0:0.5 2:1\n-2\n3 1:4\n")
    make = functools.partial(io.LibSVMIter, data_libsvm=path, data_shape=(3,), batch_size=2)
    iterators = make(), make(label_libsvm=path, label_shape=(3,))
    return [[(b.data[0].copy(), b.label[0].copy(), b.pad) for b in it] for it in iterators]


def _records(folder, **options):
    rec, _, listed = archive(folder)
    options = {"data_shape": (3, 4, 5), "batch_size": 2, "preprocess_threads": 1, **options}
    return functools.partial(io.ImageRecordIter, path_imgrec=rec, verbose=False, **options), listed


@case("image_records")
def _(folder):
    make, listed = _records(folder)
    return (
        epochs(make()),
        epochs(make(mean_r=1, mean_g=2, std_b=2, scale=0.5, mirror=True, path_imglist=listed), 1),
        epochs(make(num_parts=2, part_index=1, pad=1, fill_value=9, data_shape=(3, 8, 9)), 1),
        epochs(make(dtype="uint8"), 1),
    )


# OpenCV resizes and warps in fixed point.
@case("image_records/resampled", tolerance=2 / 100)
def _(folder):
    make, _ = _records(folder)
    options = [
        {"resize": 5},
        {"data_shape": (3, 9, 7)},
        {"rotate": 30},
        {"min_crop_size": 6, "max_crop_size": 6},
        {"min_random_scale": 1.5, "max_random_scale": 1.5},
        {"min_aspect_ratio": 1.5, "max_aspect_ratio": 1.5},
    ]
    return [make(**given).next().data[0].copy() for given in options]


@case("image_iterator")
def _(folder):
    rec, index, listed = archive(folder)
    make = functools.partial(image.ImageIter, 3, (3, 4, 5))
    return (
        [
            epochs(make(path_imgrec=rec, last_batch_handle=last))
            for last in ("pad", "discard", "roll_over")
        ],
        epochs(make(path_imgrec=rec, path_imgidx=index, num_parts=2, part_index=1), 1),
        epochs(make(path_imgrec=rec, path_imgidx=index, path_imglist=listed), 1),
        epochs(make(path_imglist=listed, path_root=str(folder)), 1),
    )


@case("detection", **LEGACY)
def _(folder):
    archive(folder)
    boxes = [0, 0.1, 0.2, 0.5, 0.6], [1, 0.3, 0.3, 0.9, 0.8], [2, 0.5, 0.5, 0.4, 0.4]
    items = [
        [[2, 5, *boxes[0], *boxes[1]], "b/0.png"],
        [[4, 5, 9, 9, *boxes[2], *boxes[1]], "a/1.png"],
        [[2, 5, *boxes[0]], "b/2.png"],
    ]
    steps = [image.DetHorizontalFlipAug(1), *image.CreateDetAugmenter((3, 6, 8), mean=True)]
    iterator = image.ImageDetIter(
        2, (3, 6, 8), imglist=items, path_root=str(folder), aug_list=steps
    )
    iterator.reshape(label_shape=(3, 5))
    every = image.CreateDetAugmenter(
        (3, 4, 5), 8, 0.3, 0.4, 0.5, True, None, None, 0.1, 0.2, 0.3, 0.4, 0.5
    )
    return epochs(iterator, 2), str([step.dumps() for step in every])


cases.error("split/uneven", lambda x: utils.split_data(x, 3), normal(7))
cases.error("lengths", lambda: data.ArrayDataset([1], [1, 2]))
cases.error("shard", lambda: data.SimpleDataset([1]).shard(3, 3))
cases.error("last_batch", lambda: list(data.BatchSampler(range(3), 2, "drop")))
cases.error("missing_image", lambda: image.imread("no such file.png"))
cases.error("not_an_image", lambda: image.imdecode(b"text"))
cases.error("record_flag", lambda: recordio.MXRecordIO("a.rec", "a"))
