"""Has MXNet 1.9 quantize networks and run them: ``python on_mxnet.py small|large FILE.npz``.

Without VNNI, oneDNN's sums of 16 bits overflow, and its results are off by up to a quarter. There the
graphs are run under QEMU on a processor so old that oneDNN takes its exact reference code.
"""

import importlib.util
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import mxnet as mx
import numpy as np
from mxnet.contrib import quantization
from mxnet.gluon import SymbolBlock, nn
from mxnet.gluon.model_zoo import vision


def stack(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def unit(channels, kernel, stride=1, groups=1, act=lambda: nn.Activation("relu"), **options):
    options.setdefault("padding", kernel // 2)
    layer = nn.Conv2D(channels, kernel, stride, groups=groups, use_bias=False, **options)
    return stack(layer, nn.BatchNorm(), act())


def mobilenet():
    relu6 = lambda: nn.HybridLambda(lambda F, x: F.clip(x, 0, 6))  # noqa: E731
    layers = unit(8, 3, 2), unit(8, 3, 1, 8), unit(24, 1), unit(24, 3, 2, 24, relu6), unit(20, 1)
    return stack(*layers, nn.GlobalAvgPool2D(), nn.Flatten(), nn.Dense(10))


class Detector(nn.HybridBlock):
    """An SSD: classes and boxes for the anchors of two scales."""

    def __init__(self):
        super().__init__()
        first = unit(8, 3), nn.MaxPool2D(3, 2, ceil_mode=True), nn.Conv2D(12, 3, activation="relu")
        self.stages = stack(stack(*first), unit(16, 3, 2, padding=2, dilation=2))
        self.classes, self.boxes = (
            stack(*(nn.Conv2D(n, 3, padding=1) for _ in "ab")) for n in (6, 8)
        )

    def hybrid_forward(self, F, x):
        found = []
        for stage, *heads in zip(self.stages, self.classes, self.boxes, strict=True):
            x = stage(x)
            found.append([head(x).transpose((0, 2, 3, 1)).flatten() for head in heads])
        classes, boxes = (F.concat(*parts) for parts in zip(*found, strict=True))
        return F.softmax(classes.reshape((0, -1, 3))), boxes


class Encoder(nn.HybridBlock):
    """One of BERT's layers, as GluonNLP spells it."""

    def __init__(self, units, heads):
        super().__init__()
        self.heads = heads
        self.qkv, self.out, self.up, self.down = (
            nn.Dense(n * units, flatten=False) for n in (3, 1, 4, 1)
        )
        self.first, self.second, self.gelu = nn.LayerNorm(), nn.LayerNorm(), nn.GELU()

    def hybrid_forward(self, F, x):
        qkv = self.qkv(x)
        weights = F.softmax(F.contrib.interleaved_matmul_selfatt_qk(qkv, heads=self.heads))
        mixed = F.contrib.interleaved_matmul_selfatt_valatt(qkv, weights, heads=self.heads)
        x = self.first(x + self.out(mixed))
        return self.second(x + self.down(self.gelu(self.up(x))))


def bert(units, heads, layers):
    steps_first = nn.HybridLambda(lambda F, x: F.swapaxes(x, 0, 1))
    encoders = (Encoder(units, heads) for _ in range(layers))
    return stack(
        nn.Embedding(50, units), steps_first, *encoders, nn.Dense(8, "tanh", flatten=False)
    )


PICTURES, TOKENS = (2, 3, 24, 24), (3, 10)
NETWORKS = {
    "small": {
        "resnet": (lambda: vision.ResNetV1(vision.BottleneckV1, [1, 2], [8, 16, 32], 10), PICTURES),
        "resnet-v2": (
            lambda: vision.ResNetV2(vision.BasicBlockV2, [1, 1], [4, 4, 8], 10),
            PICTURES,
        ),
        "mobilenet": (mobilenet, PICTURES),
        "ssd": (Detector, PICTURES),
        "bert": (lambda: bert(16, 2, 2), TOKENS),
    },
    "large": {
        "resnet50": (vision.resnet50_v1, (1, 3, 64, 64)),
        "mobilenet": (vision.mobilenet1_0, (1, 3, 64, 64)),
        "mobilenet-v2": (vision.mobilenet_v2_1_0, (1, 3, 64, 64)),
        "bert": (lambda: bert(256, 4, 4), (1, 16)),
    },
}


def settled(net, x):
    """With weights and statistics that keep each layer's outputs in a usual range."""
    net.initialize(mx.init.MSRAPrelu())
    net(x)
    for name, parameter in net.collect_params().items():
        if name.endswith(("gamma", "beta", "bias")):
            low, high = (0.3, 1) if name.endswith("gamma") else (-0.2, 0.2)
            parameter.set_data(mx.nd.random.uniform(low, high, parameter.shape))
    for _ in range(30):
        with mx.autograd.train_mode():
            net(x)
        mx.nd.waitall()
    net.hybridize()
    net(x)
    return net


def variants(name, net, x):
    """Writes each as a checkpoint, and gives its prefix."""
    net.export(name)
    data = {"calib_data": mx.io.NDArrayIter(x, batch_size=len(x))}
    by_rows = {"quantize_mode": "smart", "quantize_granularity": "channel-wise"}
    optimized = SymbolBlock.imports(f"{name}-symbol.json", "data", f"{name}-0000.params")
    optimized.optimize_for(x, backend="MKLDNN")
    makers = {
        "float": lambda: optimized,
        "naive": lambda: quantization.quantize_net(net, calib_mode="naive", **data),
        "smart": lambda: quantization.quantize_net_v2(net, calib_mode="naive", **by_rows, **data),
    }
    if name == "ssd":  # MXNet fails on the others, or gives noise
        makers["uncalibrated"] = lambda: quantization.quantize_net(net, **data)
    for label, make in makers.items():
        data["calib_data"].reset()
        (made := make())(x)
        made.export(f"{name}-{label}")
        yield f"{name}-{label}"
    data["calib_data"].reset()
    options = {"label_names": None, "calib_mode": "naive", "quantized_dtype": "auto", **data}
    model = quantization.quantize_model_mkldnn(*mx.model.load_checkpoint(name, 0), **options)
    mx.model.save_checkpoint(f"{name}-model", 0, *model)
    yield f"{name}-model"


def of_gluoncv():
    """The quantized graphs in GluonCV's package, up to their last layer, with made-up weights."""
    folder = Path(importlib.util.find_spec("gluoncv").origin).parent / "model_zoo/quantized"
    for name in ("resnet50_v1", "mobilenet1.0", "ssd_512_mobilenet1.0_voc"):
        graph = mx.sym.load(str(folder / f"{name}_int8-symbol.json"))
        ends = [x for x in graph.get_internals() if x.name.endswith("dequantize")]
        graph, x = mx.sym.Group(ends), mx.nd.random.normal(shape=(1, 3, 64, 64))
        shapes, _, states = graph.infer_shape(data=x.shape)
        arrays = [
            {key: _made_up(key, shape) for key, shape in zip(*pair, strict=True) if key != "data"}
            for pair in ((graph.list_arguments(), shapes), (graph.list_auxiliary_states(), states))
        ]
        mx.model.save_checkpoint(f"gluoncv-{name}", 0, graph, *arrays)
        yield f"gluoncv-{name}", x


def _made_up(name, shape):
    if name.endswith(("gamma", "var")):
        return mx.nd.random.uniform(0.5, 1, shape)
    return mx.nd.random.normal(0, (3 / np.prod(shape[1:])) ** 0.5 if shape[1:] else 0.1, shape)


def run(prefix):
    net = SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")
    outputs = net(mx.nd.array(np.load(f"{prefix}-data.npy")))
    np.savez(
        f"{prefix}-outputs.npz",
        *(y.asnumpy() for y in (outputs if type(outputs) is list else [outputs])),
    )


def run_exactly(prefixes):
    command = [os.path.realpath(sys.executable), __file__, "run", *prefixes]
    if "vnni" not in Path("/proc/cpuinfo").read_text():
        command = ["qemu-x86_64", "-cpu", "core2duo", *command]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})


def record(size, target):
    mx.random.seed(0)
    rng, inputs = np.random.RandomState(0), {}
    for name, (make, shape) in NETWORKS[size].items():
        x = mx.nd.array(rng.randint(0, 50, shape) if name == "bert" else rng.randn(*shape))
        inputs |= dict.fromkeys(variants(name, settled(make(), x), x), x)
    inputs |= dict(of_gluoncv() if size == "large" else ())
    for prefix, x in inputs.items():
        np.save(f"{prefix}-data.npy", x.asnumpy())
    for prefix in inputs:
        run(prefix)
    run_exactly([prefix for prefix in inputs if not prefix.endswith("float")])
    files = (path for prefix in inputs for path in Path().glob(f"{prefix}-*"))
    np.savez_compressed(
        target, **{path.name: np.frombuffer(path.read_bytes(), "u1") for path in files}
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "run":
        list(map(run, sys.argv[2:]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(sys.argv[2]).resolve()
            os.chdir(folder)
            record(sys.argv[1], path)
