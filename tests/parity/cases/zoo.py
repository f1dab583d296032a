"""The zoo: every network's make-up, and the outputs of the blocks that have code of their own.

``scripts/zoo.py`` compares the outputs of the full-sized networks.
"""

import re
import zlib

from mxnet.gluon.model_zoo import vision

from tests.parity.kit import Cases, normal

cases = Cases(tolerance=1e-4)
WIDTHS = ("0.25", "0.5", "0.75", "1.0")
FAMILIES = {
    "alexnet": ["alexnet"],
    "densenet": [f"densenet{depth}" for depth in (121, 161, 169, 201)],
    "inception": ["inceptionv3"],
    "mobilenet": [f"mobilenet{width}" for width in WIDTHS],
    "mobilenetv2": [f"mobilenetv2_{width}" for width in WIDTHS],
    "resnet_v1": [f"resnet{depth}_v1" for depth in (18, 34, 50, 101, 152)],
    "resnet_v2": [f"resnet{depth}_v2" for depth in (18, 34, 50, 101, 152)],
    "squeezenet": ["squeezenet1.0", "squeezenet1.1"],
    "vgg": [f"vgg{depth}{norm}" for depth in (11, 13, 16, 19) for norm in ("", "_bn")],
}


def fingerprint(name):
    """Checksums of a network's printed layers, and of its parameters' paths and shapes."""
    net = vision.get_model(name)
    # 2.0 forgets a convolution's in_channels until the first batch, so those are left out.
    layers = re.sub(r"Conv2D\(-?\d+", "", repr(net))
    shapes = [(k, p.shape[:1] + p.shape[2:], p.grad_req) for k, p in net.collect_params().items()]
    return [str(zlib.crc32(repr(part).encode())) for part in (layers, shapes)]


for family, names in FAMILIES.items():
    cases.script(family, lambda _, names=names: {n: fingerprint(n) for n in names}, hybrid=False)


def small(name, build):
    cases.block(f"small/{name}", build, normal(2, 3, 8, 8), grad=False)


small("basic v1", lambda: vision.ResNetV1(vision.BasicBlockV1, [1, 1], [4, 4, 8], 3, True))
small("bottleneck v2", lambda: vision.ResNetV2(vision.BottleneckV2, [2], [4, 8], 3, True))
small("linear bottleneck", lambda: vision.mobilenet.LinearBottleneck(3, 3, 2, 1))
