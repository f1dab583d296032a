"""What random transforms may and may not do. The fixed ones are compared with MXNet."""

import colorsys

import numpy as np
import pytest
from PIL import Image

import gluonish as mx
from gluonish import image
from gluonish.gluon.data.vision import transforms as T

PLACES = np.indices((6, 8), "float32").transpose(1, 2, 0)  # each pixel holds its row and column
RED = np.array([[[255, 0, 0]]], "float32")


def draws(transform, pixels, count=200):
    x = mx.np.array(pixels)
    return np.array([transform(x).asnumpy() for _ in range(count)])


@pytest.mark.parametrize("hybridize", [False, True])
def test_crops_and_flips_reach_every_place(hybridize):
    steps = T.HybridCompose([T.RandomCrop((6, 5)), T.RandomFlipLeftRight()])
    steps.hybridize(hybridize)
    found = {crop.tobytes() for crop in draws(steps, PLACES)}
    crops = [PLACES[y : y + 5, x : x + 6] for y in range(2) for x in range(3)]
    assert found == {crop[:, ::step].tobytes() for crop in crops for step in (1, -1)}


@pytest.mark.parametrize("hybridize", [False, True])
def test_resized_crops_keep_to_their_ranges(hybridize):
    crop = T.RandomResizedCrop(50, (0.2, 0.5), (1, 2), interpolation=0)
    crop.hybridize(hybridize)
    places = draws(crop, np.indices((40, 50)).transpose(1, 2, 0))
    heights, widths = (places[:, -1, -1] - places[:, 0, 0] + 1).T
    assert np.quantile(heights * widths / 2000, [0, 1]) == pytest.approx([0.2, 0.5], abs=0.025)
    assert np.quantile(widths / heights, [0, 1]) == pytest.approx([1, 2], abs=0.1)
    assert (places.min(), *places.max(axis=(0, 1, 2))) == (0, 39, 49)


def hue_of(pixel):
    return (colorsys.rgb_to_hsv(*pixel)[0] + 0.5) % 1 - 0.5


@pytest.mark.parametrize(
    ("transform", "measure", "low", "high"),
    [
        (T.RandomBrightness(0.4), lambda p: p[0] / 255, 0.6, 1.4),
        (T.RandomColorJitter(brightness=0.4), lambda p: p[0] / 255, 0.6, 1.4),
        (image.BrightnessJitterAug(0.4), lambda p: p[0] / 255, 0.6, 1.4),
        (T.RandomContrast(0.4), lambda p: (p[0] - p[1]) / 255, 0.6, 1.4),
        (image.ContrastJitterAug(0.4), lambda p: (p[0] - p[1]) / 255, 0.6, 1.4),
        (T.RandomSaturation(0.4), lambda p: (p[0] - p[1]) / 255, 0.6, 1.4),
        (image.ColorJitterAug(0, 0, 0.4), lambda p: (p[0] - p[1]) / 255, 0.6, 1.4),
        (T.RandomHue(0.3), hue_of, -0.3, 0.3),
        (T.RandomColorJitter(hue=0.3), hue_of, -0.3, 0.3),
    ],
)
def test_jitter_fills_its_range(transform, measure, low, high):
    values = [measure(pixel) for pixel in draws(transform, RED)[:, 0, 0]]
    assert (min(values), max(values)) == pytest.approx((low, high), abs=0.03)


def test_lighting_has_imagenets_spread():
    expected = 0.1 * np.hypot.reduce([55.46 * 0.5675, 4.794 * 0.7192, 1.148 * 0.4009])
    for transform in T.RandomLighting(0.1), image.CreateAugmenter((3, 1, 1), pca_noise=0.1)[-1]:
        assert draws(transform, RED)[..., 0].std() == pytest.approx(expected, rel=0.2)


def test_npx_image_has_the_dialects_random_crop(dialect):
    x = mx.np.array(PLACES)
    if dialect == "1.9":
        assert mx.npx.image.random_crop(x, (8, 6))[1] == (0, 0, 8, 6)
    else:
        assert mx.npx.image.random_crop(x, width=3, height=2).shape == (2, 3, 2)
    assert mx.npx.image.imread is image.imread and "imread" in dir(mx.npx.image)


def test_probabilities():
    assert (draws(T.RandomApply([T.Cast(), lambda x: x * 0], 0.2), RED) == 0).all(-1).mean() == (
        pytest.approx(0.2, abs=0.09)
    )
    turned = draws(T.RandomRotation((20, 40), rotate_with_proba=0.2), np.ones((1, 5, 5)))
    assert (turned[:, 0, 0, 0] < 1).mean() == pytest.approx(0.2, abs=0.09)


def test_transforms_take_numpy_and_pillow_and_leave_them_alone():
    source = np.full((2, 3, 1), 51, "uint8")
    flipped = T.RandomFlipLeftRight(0)(source)
    source[:] = 0
    assert flipped.asnumpy().min() == 51
    assert T.ToTensor()(Image.new("L", (3, 2), 51)).asnumpy() == pytest.approx(
        np.full((1, 2, 3), 0.2)
    )


@pytest.mark.parametrize(
    "augmenter",
    [image.DetRandomCropAug(), image.DetRandomPadAug(pad_val=0), image.DetHorizontalFlipAug(0.5)],
)
def test_boxes_follow_their_objects(augmenter):
    scene = np.zeros((20, 40, 1))
    scene[4:12, 8:20] = 1
    outcomes = set()
    for _ in range(30):
        pixels, label = augmenter(mx.np.array(scene), np.array([[5, 0.2, 0.2, 0.5, 0.6]]))
        rows, columns, _ = pixels.asnumpy().nonzero()
        corners = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
        assert label[0] == pytest.approx([5, *np.divide(corners, pixels.shape[1::-1] * 2)])
        assert len(rows) > 0.3 * scene.sum()
        outcomes.add(label.tobytes())
    assert len(outcomes) > 1


def test_boxes_are_drawn(tmp_path):
    Image.new("RGB", (10, 10), (9, 0, 0)).save(tmp_path / "a.png")
    items = [[[2, 5, 0, 0.21, 0.21, 0.81, 0.61], "a.png"]]
    iterator = image.ImageDetIter(
        1, (3, 10, 10), imglist=items, path_root=tmp_path, mean=True, std=True
    )
    (drawn,) = iterator.draw_next((1, 2, 3), 1, mean=True, std=True)
    assert drawn[2, 2:9].tolist() == [[1, 2, 3]] * 7 and drawn[4, 4] == pytest.approx(
        [0, 0, 9], abs=1
    )
