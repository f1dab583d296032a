"""Random augmentation keeps boxes on their objects. The parity topic ``boxes`` has MXNet's numbers."""

import colorsys
import pickle

import numpy as np
import pytest

import gluonish as mx
from gluonish import recordio
from gluonish.gluon.contrib.data import vision
from gluonish.gluon.contrib.data.vision import utils

COUNT = 64
BOX = np.array([0.2, 0.25, 0.6, 0.75])


def packed(folder, scene, label=(2, 5, 7, *BOX)):
    with recordio.MXRecordIO(folder / "a.rec", "w") as file:
        for i in range(COUNT):
            file.write(recordio.pack_img((0, label, i, 0), scene, img_fmt=".png"))
    return folder / "a.rec"


@pytest.fixture
def path(tmp_path):
    """A white object on a ground of ones."""
    scene = np.ones((40, 50, 3), "uint8")
    scene[10:30, 10:30] = 255
    return packed(tmp_path, scene)


def batch(path, **options):
    options = {"data_shape": (3, 80, 100), "resize_mode": "shrink", **options}
    iterator = mx.io.ImageDetRecordIter(path_imgrec=path, batch_size=COUNT, **options)
    first = pickle.loads(pickle.dumps(iterator)).next()
    return first.data[0].asnumpy(), first.label[0].asnumpy()


def white_part(plane):
    rows, columns = (plane == plane.max()).nonzero()
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@pytest.mark.parametrize(
    "options",
    [
        {"rand_mirror_prob": 0.5},
        {"rand_pad_prob": 0.8, "max_pad_scale": 2},
        {"rand_crop_prob": 0.8, "min_crop_aspect_ratios": 0.5, "max_crop_aspect_ratios": "(2,)"},
        {"rand_crop_prob": 1, "rand_pad_prob": 1, "max_pad_scale": 2, "rand_mirror_prob": 0.5},
    ],
)
def test_the_iterators_boxes_follow_their_objects(path, options):
    images, labels = batch(path, **options)
    for image, (_, rows, columns, length, *label) in zip(images, labels, strict=True):
        assert (length, label[:3]) == (7, [2, 5, 7])
        assert np.count_nonzero(image[0]) == rows * columns
        corners = np.multiply(label[3:], (columns, rows) * 2)
        assert corners == pytest.approx(white_part(image[0]), abs=1e-3)
    assert len(np.unique(labels, axis=0)) > 1


@pytest.mark.parametrize(
    ("options", "measure", "low", "high"),
    [
        ({"min_crop_overlaps": 0.5, "max_crop_overlaps": 0.7}, "overlap", 0.5, 0.7),
        ({"min_crop_sample_coverages": 0.8}, "of crop", 0.8, 1),
        ({"max_crop_object_coverages": 0.5}, "of object", 0, 0.5),
        ({"crop_emit_mode": "overlap", "emit_overlap_thresh": 0.9}, "of object", 0.9, 1),
        ({"num_crop_sampler": 2, "max_crop_scales": (0.4, 0.6)}, "side", 0.25, 0.6),
    ],
)
def test_crops_meet_their_constraints(path, options, measure, low, high):
    images, labels = batch(
        path, rand_crop_prob=1, min_crop_scales=0.3, max_crop_trials=999, **options
    )
    shown, area = (images[:, 0] == 255).sum((1, 2)), labels[:, 1] * labels[:, 2]
    found = {
        "overlap": shown / (area + 400 - shown),
        "of crop": shown / area,
        "of object": shown / 400,
        "side": np.sqrt(area / 2000),
    }[measure]
    assert low - 1e-6 <= found.min() < found.max() <= high + 1e-6


@pytest.mark.parametrize(
    ("name", "reach", "component", "spread"),
    [
        ("hue", 10, 0, 10 / 180),
        ("illumination", 30, 1, 30 / 255),
        ("saturation", 40, 2, 40 / 255),
        ("contrast", 0.5, 1, 50 / 255),
    ],
)
def test_colours_fill_their_ranges(tmp_path, name, reach, component, spread):
    path = packed(tmp_path, np.full((2, 2, 3), (60, 100, 140), "uint8"))
    images, _ = batch(path, **{f"max_random_{name}": reach, f"random_{name}_prob": 1})
    shifts = np.array([colorsys.rgb_to_hls(*pixel) for pixel in images[..., 0, 0] / 255])
    shifts = shifts[:, component] - colorsys.rgb_to_hls(140 / 255, 100 / 255, 60 / 255)[component]
    assert (shifts.min(), shifts.max()) == pytest.approx((-spread, spread), rel=0.2)


def test_an_image_without_objects_is_cropped_and_a_plain_label_refused(tmp_path):
    scene = np.ones((9, 9, 3), "uint8")
    labels = batch(packed(tmp_path, scene, (2, 5)), rand_crop_prob=1)[1]
    assert (labels[:, 3:] == [2, 2, 5]).all() and labels[:, 1].min() < 9
    with pytest.raises(ValueError, match=r"byte 0 of .*a\.rec has a bad label"):
        batch(packed(tmp_path, scene, 3))
    with pytest.raises(ValueError, match="bad min_crop_scales"):
        batch(tmp_path / "a.rec", num_crop_sampler=2, min_crop_scales=(0.1, 0.2, 0.3))


def test_the_loaders_boxes_follow_their_objects(path, dialect):
    steps = vision.dataloader.create_bbox_augment((3, 60, 80), 0.7, 0.7, 0, True, inter_method=0)
    loader = vision.ImageBboxDataLoader(16, None, path, aug_list=steps)
    corners = set()
    for images, labels in loader:
        for image, ((*box, kind),) in zip(images.asnumpy(), labels.asnumpy(), strict=True):
            assert kind == 7 and box == pytest.approx(white_part(image[0]), abs=1.01)
            corners.add(tuple(box))
    assert len(corners) > COUNT / 2


def test_a_loader_with_every_augmentation_repeats_in_workers(path):
    colours = {"brightness": 0.3, "hue": 0.3, "pca_noise": 0.3, "rand_gray": 0.3}
    for kind, options in (
        (vision.ImageDataLoader, {"resize": 20, "rand_resize": True}),
        (vision.ImageBboxDataLoader, {"rand_pad": 0.5, "pad_val": 3}),
    ):
        runs = []
        for workers in (0, 2):
            mx.random.seed(50)
            given = {"num_workers": workers, "thread_pool": True, **colours, **options}
            loader = kind(8, (3, 6, 8), path, num_parts=4, rand_crop=1, mean=0.5, **given)
            runs.append(np.concatenate([images.asnumpy() for images, _ in loader]))
        assert runs[0].shape == (16, 3, 6, 8) and (runs[0] == runs[1]).all()


def test_where_mxnet_slips():
    image, boxes = mx.np.zeros((4, 6, 3)), mx.np.array([[0, 0, 2, 2]])
    assert vision.ImageBboxCrop((0, 0, 3, 4))(image, boxes)[0].shape == (4, 3, 3)
    assert vision.ImageBboxRandomFlipLeftRight(1)(image, boxes)[1].tolist() == [[4, 0, 6, 2]]
    assert boxes.tolist() == [[0, 0, 2, 2]]
    assert utils.bbox_clip_xyxy(np.array([[-1, 1, 9, 9]] * 2), 6, 4).tolist() == [[0, 1, 5, 3]] * 2
    assert utils.bbox_random_crop_with_constraints(boxes, (6, 4), 1, 1)[1] == (0, 0, 6, 4)
