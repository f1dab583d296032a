"""Images with boxes: ``ImageDetRecordIter``, and 2.0's transforms and loaders."""

import functools
import importlib
import random
import warnings

import numpy as onp
from mxnet import io, np, recordio

from tests.parity.cases.data import PIXELS, archive, epochs, in_folder, png, written
from tests.parity.kit import Cases

cases = Cases(hybrid=False)
LEGACY = {"dialects": ("1.9",), "frontend": "nd"}
BOXES = onp.array([[10, 20, 60, 50, 7], [40, 5, 95, 30, 8], [0, 0, 4, 4, 9]], "float32")
PICTURE = onp.random.RandomState(0).randint(0, 256, (60, 100, 3)).astype("uint8")
LABELS = (
    [2, 5, 1, 0.1, 0.2, 0.5, 0.6],
    [4, 5, 9, 9, 0, 0.1, 0.1, 0.4, 0.4, 2, 0.5, 0.5, 0.9, 1.2],
    [2, 5, 3, 0.3, 0.3, 0.2, 0.2, 4, 0.1, 0.1, 0.2, 0.2],
)


def case(name, **options):
    def register(script):
        def seeded(folder):
            random.seed(1)
            onp.random.seed(1)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*has no effect")
                return script(folder)

        cases.script(name, in_folder(seeded), **options)

    return register


def vision(path):
    """MXNet 1.9, which imports this file too, lacks these modules."""
    return importlib.import_module(f"mxnet.gluon.contrib.data.vision.{path}")


def packed(folder):
    writer = recordio.MXIndexedRecordIO(str(folder / "b.idx"), str(folder / "b.rec"), "w")
    for i, label in enumerate(LABELS):
        writer.write_idx(i, recordio.pack((0, label, i, 0), png(PIXELS[i])))
    writer.close()
    return str(folder / "b.rec")


def records(folder):
    options = {"data_shape": (3, 6, 8), "batch_size": 2, "preprocess_threads": 1, "verbose": False}
    return functools.partial(io.ImageDetRecordIter, path_imgrec=packed(folder), **options)


@case("records", **LEGACY)
def _(folder):
    make = records(folder)
    listed = written(
        folder / "b.lst", "".join(f"{i}\t2\t5\t{i}\t0\t0\t1\t1\tx\n" for i in range(3))
    )
    options = (
        {"label_pad_width": 18, "label_pad_value": -3, "label_name": "label"},
        {"rand_mirror_prob": 1, "mean_r": 10, "std_g": 2, "scale": 0.5},
        {"resize_mode": "shrink", "data_shape": (3, 7, 10), "mean_b": 3},
        {"path_imglist": listed, "label_width": 7},
        {"mean_img": str(folder / "mean.bin"), "batch_size": 3},
        {"mean_img": str(folder / "mean.bin"), "mean_r": 3},
    )
    return epochs(make()), [epochs(make(**given), 1) for given in options]


@case("records/resampled", tolerance=1 / 100, **LEGACY)
def _(folder):
    options = (
        {"data_shape": (3, 5, 5), "inter_method": 2},
        {"resize_mode": "fit", "data_shape": (3, 16, 14)},
        {"resize_mode": "shrink", "data_shape": (3, 3, 7)},
        {"resize_mode": "shrink", "resize": 3},
        {"data_shape": (1, 6, 8)},
    )
    return [epochs(records(folder)(**given), 1) for given in options]


@case("arithmetic")
def _(folder):
    u, whole = vision("transforms.bbox.utils"), BOXES.astype("int64")
    crops = (5, 10, 40, 30), (35, 10, 30, 30), (None, 10, None, 30), (5, 0, 0, 30), None
    return (
        [u.bbox_crop(BOXES, crop, allow) for crop in crops for allow in (True, False)],
        [u.bbox_flip(whole, (100, 60), x, y) for x, y in ((True, False), (True, True))],
        u.bbox_resize(whole, (100, 60), (33, 30)),
        u.bbox_translate(BOXES, 1.5, -2),
        [u.bbox_iou(BOXES, BOXES[:2]), u.bbox_iou(whole, whole[1:], 1)],
        [u.bbox_xywh_to_xyxy(whole[:, :4]), u.bbox_xyxy_to_xywh(BOXES[:, :4])],
        [u.bbox_xywh_to_xyxy([1, 2, 3, 0]), u.bbox_xyxy_to_xywh((1, 2, 3, 5))],
        u.bbox_clip_xyxy((-1, 2, 30, 40), 20, 30),
    )


@case("constrained_crops")
def _(folder):
    crop = vision("transforms.bbox.utils").bbox_random_crop_with_constraints
    limits = [(0.1, None), (None, 0.2), (0.3, 0.6)]
    found = [crop(BOXES[:n], (100, 60), 0.3, 0.9) for n in (0, 1, 1, 2, 3)]
    found += [crop(BOXES[:1], (100, 60), 0.2, 0.8, 3, limits, 4) for _ in range(8)]
    return onp.vstack([boxes for boxes, _ in found]), str([box for _, box in found])


@case("transforms")
def _(folder):
    t = vision("transforms.bbox.bbox")
    steps = (
        t.ImageBboxRandomFlipLeftRight(1),
        t.ImageBboxCrop((5, 10, 40, 30)),
        t.ImageBboxCrop((5, 10, 40, 30), True),
        t.ImageBboxCrop((5, 10, 200, 30)),
        t.ImageBboxResize(50, 20, 0),
        t.ImageBboxRandomExpand(1, 2, (1, 2, 3), keep_ratio=False),
        *[t.ImageBboxRandomFlipLeftRight()] * 3,
        *[t.ImageBboxRandomExpand(fill=(4, 5, 6))] * 3,
        *[t.ImageBboxRandomCropWithConstraints(0.8, max_scale=0.9)] * 4,
    )
    return [step(np.array(PICTURE, dtype="uint8"), np.array(BOXES[:2])) for step in steps]


@case("loaders")
def _(folder):
    loaders = vision("dataloader")
    rec, _, listed = archive(folder)
    images = functools.partial(loaders.ImageDataLoader, 3, (3, 4, 6))
    boxes = functools.partial(loaders.ImageBboxDataLoader, 2, (3, 6, 8))
    items = [[label, "b/0.png"] for label in LABELS]
    made = (
        images(rec, mean=True, std=True, shuffle=True),
        images(rec, num_parts=2, part_index=1, mean=(0.1, 0.2, 0.3), std=(1, 2, 3)),
        images(path_imglist=listed, path_root=str(folder), aug_list=[], last_batch="discard"),
        images(rec, dtype="float64"),
        boxes(packed(folder), rand_mirror=True),
        boxes(imglist=items, path_root=str(folder), coord_normalized=False, aug_list=[]),
    )
    return [(len(loader), list(loader)) for loader in made]


cases.error("records/room", lambda: in_folder(lambda x: records(x)(label_pad_width=8))(0), **LEGACY)
cases.error("bad_crop", lambda: vision("transforms").ImageBboxCrop((-1, 0, 2, 2)))
cases.error("no_source", lambda: vision("dataloader").ImageDataLoader(1, (3, 2, 2)))
