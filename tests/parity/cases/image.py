"""Image operators, transforms and ``mx.image``. Random ones are pinned by ranges of one value."""

import numpy as onp
from mxnet import gluon, image, nd, npx
from mxnet.gluon.data.vision import transforms as T

from tests.parity.kit import BOTH, Cases, integers, leaves, uniform

cases = Cases()
FLOATS, BYTES = uniform(0, 255, 9, 14, 3), integers(0, 256, 9, 14, 3, dtype="uint8")
BATCH, PLANES = uniform(0, 255, 2, 6, 5, 3), uniform(0, 1, 2, 3, 6, 5)
ONE_LEVEL = 1 / 150  # OpenCV resizes bytes in fixed point, so they may be one level off
SIZES = (5, 4), (23, 20), (30, 5), (7, 3), (14, 4)


def in_floats(function):
    """The kit compares integers exactly."""
    return lambda x: [
        (y.astype("float32"), y.dtype == x.dtype) for y in leaves(function(x)).values()
    ]


def resizes(x):
    return [nd.image.resize(x, size, interp=interp) for size in SIZES for interp in range(5)]


cases.function("resize/floats", resizes, FLOATS, frontend="nd", hybrid=False, dialects=BOTH)
cases.function(
    "resize/bytes", in_floats(resizes), BYTES, frontend="nd", hybrid=False, tolerance=ONE_LEVEL
)
cases.function(
    "resize/batch",
    lambda x: (T.Resize(4)(x), T.Resize(7, True, 2)(x), T.Resize((2, 3), interpolation=0)(x)),
    BATCH,
    grad=True,
    oracle_grad=False,
)
cases.function(
    "tensor",
    lambda x, batch: (
        T.Compose([T.ToTensor(), T.Normalize((0.4, 0.5, 0.6), (0.2, 0.3, 0.4))])(x),
        T.ToTensor()(batch),
    ),
    BYTES,
    BATCH,
    dialects=BOTH,
)
cases.function("normalize", lambda x: T.Normalize(0.5, (1, 2, 3))(x), PLANES, grad=True)
cases.function(
    "crop",
    lambda x: (npx.image.crop(x, 1, 2, 3, 4), T.CropResize(0, 1, 5, 2)(x)),
    BATCH,
    grad=True,
)
cases.function(
    "crops",
    lambda x: (
        T.CenterCrop((5, 4))(x),
        T.CenterCrop(12)(x),
        T.CropResize(1, 2, 8, 4, (3, 5), 2)(x),
    ),
    FLOATS,
)
cases.function(
    "random_crops",
    lambda x: (
        npx.image.random_crop(x, (0.3, 0.3), (1, 1), 4, 5),
        T.RandomCrop((17, 10), pad=(1, 0, 0, 3), pad_value=7)(x),
        [T.RandomResizedCrop((5, 4), (1, 1), (14 / 9,) * 2, interp)(x) for interp in (1, 2, 3)],
    ),
    FLOATS,
)
cases.function(
    "flips",
    lambda x: (
        npx.image.flip_left_right(x),
        npx.image.flip_top_bottom(x),
        [flip(p)(x) for flip in (T.RandomFlipLeftRight, T.RandomFlipTopBottom) for p in (0, 1)],
    ),
    BYTES,
)


def colours(x):
    return (
        nd.image.random_brightness(x, 1.3, 1.3),
        nd.image.random_contrast(x, 1.6, 1.6),
        [nd.image.random_hue(x, turns, turns) for turns in (0.1, 0.75, 1.3)],
        nd.image.adjust_lighting(x, (0.5, -1, 2)),
        nd.image.random_lighting(x, 0),
    )


def gray(x):
    return (x @ onp.array([[0.299], [0.587], [0.114]], x.dtype)).repeat(3, -1)


cases.function("colours/floats", colours, FLOATS, frontend="nd", dialects=BOTH)
cases.function(
    "colours/bytes", in_floats(colours), BYTES, frontend="nd", tolerance=ONE_LEVEL, hybrid=False
)
# MXNet's operator takes blue alone for grey, and its RandomGray mixes the channels wrongly.
cases.function(
    "grey",
    lambda x: (npx.image.random_saturation(x, 0.25, 0.25), T.RandomGray(1)(x), T.RandomGray(0)(x)),
    FLOATS,
    reference=lambda x: (0.25 * x + 0.75 * gray(x), gray(x), x),
)
cases.function(
    "jitter_leaves_grey",
    lambda x: T.RandomColorJitter(saturation=0.9, hue=0.5)(x),
    onp.arange(60, dtype="float32").reshape(4, 5, 3)[..., [0, 0, 0]],
    reference=lambda x: x,
)
cases.function("cast", lambda x, y: T.Cast("float16")(x, y), BYTES, PLANES)
cases.function(
    "random_apply",
    lambda x: [T.HybridRandomApply(T.Normalize(1, 2), p)(x) for p in (0, 1)],
    PLANES,
    reference=lambda x: [x, (x - 1) / 2],
)
cases.function(
    "rotate",
    lambda x: (
        [T.Rotate(-50, *zoom)(x) for zoom in ((False, False), (True, False), (False, True))],
        T.Rotate(200)(x[0]),
        T.RandomRotation((30, 30 + 1e-6))(x),
    ),
    PLANES,
)
cases.function(
    "functions",
    lambda x: (
        image.imresize(x, 5, 6),
        image.resize_short(x, 6),
        [image.resize_short(x, size, 9) for size in (4, 20)],
        image.fixed_crop(x, 1, 2, 3, 4),
        image.fixed_crop(x, 1, 2, 5, 4, (7, 7)),
        [image.center_crop(x, size) for size in ((4, 3), (20, 4), (12, 12))],
        image.random_size_crop(x, (4, 4), (5, 6), (1, 1)),
        [image.copyMakeBorder(x, 1, 2, 3, 4, type=kind) for kind in range(5)],
        image.copyMakeBorder(x, 0, 1, 1, 0, values=(1, 2, 3)),
        image.color_normalize(x.copy(), nd.array([1, 2, 3]), nd.array([4, 5, 6])),
        image.imrotate(x.reshape(2, 3, 9, 7), nd.array([10, 80])),
        image.RandomGrayAug(1)(x),
        image.HueJitterAug(0)(x),
        image.HorizontalFlipAug(1)(x),
        image.SequentialAug(image.CreateAugmenter((3, 4, 5), 8, mean=True, std=True))(x),
        [image.scale_down(limit, (720, 500)) for limit in ((640, 480), (360, 1000), (900, 900))],
    ),
    FLOATS,
    frontend="nd",
    dialects=("1.9",),
    hybrid=False,
)
cases.script(
    "dumps",
    lambda _: str(
        [a.dumps() for a in image.CreateAugmenter((3, 4, 5), 8, *[True] * 5, *[0.5] * 6)]
    ),
    hybrid=False,
    frontend="nd",
    dialects=("1.9",),
)


def queued(batch):
    """An input that has not been computed yet takes the engine's path, and not NumPy's."""
    for_batches = [
        T.Compose([T.CropResize(1, 1, 4, 5), T.ToTensor(), T.Normalize(0.5, 2), T.Rotate(20)]),
        T.Compose([T.ToTensor(), T.RandomRotation((30, 30 + 1e-6))]),
        T.RandomCrop((5, 6)),
        T.CenterCrop(3),
        T.Resize(4),
        T.RandomResizedCrop(3, (1, 1), (5 / 6, 5 / 6)),
    ]
    for_images = [
        T.RandomFlipLeftRight(1),
        T.RandomFlipTopBottom(1),
        T.RandomBrightness(0),
        T.RandomContrast(0),
        T.RandomSaturation(0),
        T.RandomHue(0),
        T.RandomLighting(0),
        T.RandomColorJitter(1e-7, 1e-7),
        T.RandomGray(0),
        npx.image.flip_left_right,
        lambda y: image.copyMakeBorder(y.as_nd_ndarray(), 1, 0, 2, 0).as_np_ndarray(),
        npx.image.flip_top_bottom,
        lambda y: npx.image.adjust_lighting(y, (1, 2, 3)),
    ]
    return [f(batch * 1) for f in for_batches], [f(batch[0] * 1) for f in for_images]


class Queued(gluon.Block):
    """Inside a block, calling another does not run what is queued."""

    def forward(self, x):
        return queued(x)


cases.function("queued", lambda x: Queued()(x), BATCH, hybrid=False)
cases.error("crop/outside", lambda x: npx.image.crop(x, 12, 0, 3, 3), FLOATS)
cases.error("normalize/channels", lambda x: T.Normalize((1, 2))(x), PLANES)
cases.error("tensor/matrix", lambda x: T.ToTensor()(x), uniform(0, 1, 3, 3))
cases.error("rotate/bytes", lambda x: T.Rotate(3)(x), BYTES)
cases.error("rotate/zooms", lambda x: T.Rotate(3, True, True)(x), PLANES)
