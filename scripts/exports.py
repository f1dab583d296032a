"""Export networks, and run the files elsewhere: ``python -m scripts.exports [NAME ...]``.

A name picks a model or a target. Each model is traced at one batch size and run at another.
"""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import gluonish as mx
from gluonish.gluon import HybridBlock, Parameter, SymbolBlock, nn, rnn
from gluonish.gluon.model_zoo.vision import get_model
from tests.parity.record import oracle_python

TOLERANCE = 1e-4  # of the largest output
TRACED_BATCH, BATCH = 2, 3
# The smallest member of each family, and the smallest images that it takes.
ZOO = {
    "alexnet": 64,
    "densenet121": 224,
    "inceptionv3": 299,
    "mobilenet0.25": 64,
    "mobilenetv2_0.25": 64,
    "resnet18_v1": 64,
    "resnet18_v2": 64,
    "squeezenet1.1": 224,
    "vgg11_bn": 32,
}
WORDS, STEPS, UNITS = 50, 12, 32


class Tagger(HybridBlock):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, UNITS)
        self.lstm = rnn.LSTM(UNITS, 2, layout="NTC", bidirectional=True)
        self.output = nn.Dense(WORDS, flatten=False)

    def forward(self, words):
        return self.output(self.lstm(self.embedding(words)))


class TransformerLayer(HybridBlock):
    def __init__(self):
        super().__init__()
        self.attention = nn.MultiHeadAttention(UNITS, 4, dropout=0.1, causal=True)
        self.before_attention = nn.LayerNorm()
        self.mlp = nn.HybridSequential()
        self.mlp.add(nn.LayerNorm(), nn.Dense(4 * UNITS, flatten=False), nn.GELU())
        self.mlp.add(nn.Dense(UNITS, flatten=False), nn.Dropout(0.1))

    def forward(self, x):
        x = x + self.attention(self.before_attention(x))
        return x + self.mlp(x)


class Transformer(HybridBlock):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(WORDS, UNITS)
        self.positions = Parameter("positions", shape=(2 * STEPS, UNITS))
        self.layers = nn.HybridSequential()
        self.layers.add(TransformerLayer(), TransformerLayer(), nn.Dense(WORDS, flatten=False))

    def forward(self, words):
        return self.layers(self.embedding(words) + self.positions.data()[: words.shape[1]])


SEQUENCE_MODELS = {"lstm": Tagger, "transformer": Transformer}


def as_array(x):
    return (mx.np if mx.is_np_array() else mx.nd).array(x, dtype=x.dtype)


def build(name):
    """A network that has been called once, and a batch of another size for it."""
    random = np.random.default_rng(0)
    mx.random.seed(0)
    if name in ZOO:
        net, x = get_model(name), random.standard_normal((BATCH, 3, ZOO[name], ZOO[name]))
    else:
        net, x = SEQUENCE_MODELS[name](), random.integers(WORDS, size=(BATCH, STEPS))
    x = x.astype("float32")
    net.initialize(mx.init.Xavier("gaussian", "in", 1.5))
    net.hybridize()
    net(as_array(x[:TRACED_BATCH]))
    for parameter in net.collect_params().values():
        if len(parameter.shape) == 1:  # else every bias and statistic would be 0 or 1
            noise = random.uniform(-0.2, 0.2, parameter.shape).astype("float32")
            parameter.set_data(parameter.data() + as_array(noise))
    return net, x


def through_onnxruntime(net, x, folder):
    file = net.export(folder / "net", format="onnx")
    return onnxruntime.InferenceSession(file).run(None, {"data": x})[0]


_WITH_JAX_ALONE = """
import pathlib, sys
sys.modules["gluonish"] = None
import jax, numpy
model = jax.export.deserialize(bytearray(pathlib.Path("net.stablehlo").read_bytes()))
numpy.save("y.npy", model.call(numpy.load("x.npy")))
"""


def through_stablehlo(net, x, folder):
    net.export(folder / "net", format="stablehlo")
    np.save(folder / "x.npy", x)
    subprocess.run([sys.executable, "-c", _WITH_JAX_ALONE], cwd=folder, check=True)
    return np.load(folder / "y.npy")


_IN_MXNET = """
import mxnet as mx, numpy
net = mx.gluon.SymbolBlock.imports("net-symbol.json", ["data"], "net-0000.params")
net.hybridize()
x = (mx.np if mx.is_np_array() else mx.nd).array(numpy.load("x.npy"))
numpy.save("y.npy", net(x).asnumpy())
net.export("back")
"""


def through_mxnet(version, net, x, folder):
    net.export(folder / "net", target=version)
    np.save(folder / "x.npy", x)
    command = [oracle_python(version), "-W", "ignore", "-c", _IN_MXNET]
    if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
        sys.exit(done.stderr)
    back = SymbolBlock.imports(folder / "back-symbol.json", "data", folder / "back-0000.params")
    return {"": np.load(folder / "y.npy"), " and back": back(as_array(x)).asnumpy()}


# Each exports a network into a folder, and gives what the files make of a batch: an array, or
# several by what to add to the target's name.
TARGETS = {
    "onnx": through_onnxruntime,
    "stablehlo": through_stablehlo,
    **{f"mxnet-{version}": functools.partial(through_mxnet, version) for version in ("1.9", "2.0")},
}


def main(names):
    models = [*ZOO, *SEQUENCE_MODELS]
    if unknown := set(names) - {*models, *TARGETS}:
        sys.exit(f"unknown: {', '.join(unknown)}. Choose from {', '.join([*models, *TARGETS])}.")
    failures = 0
    for name in [x for x in models if x in names] or models:
        net, x = build(name)
        results = {}
        for target in [x for x in TARGETS if x in names] or TARGETS:
            with tempfile.TemporaryDirectory() as folder:
                found = TARGETS[target](net, x, Path(folder))
            found = found if isinstance(found, dict) else {"": found}
            results.update({target + way: y for way, y in found.items()})
        expected = net(as_array(x)).asnumpy()  # only now, since export traces the last call
        for target, y in results.items():
            assert y.shape == expected.shape, (name, target, y.shape)
            error = np.abs(y - expected).max() / np.abs(expected).max()
            failures += not error <= TOLERANCE
            verdict = "ok" if error <= TOLERANCE else "FAILED"
            print(f"{name:<18} {target:<19} {error:8.1e} {verdict}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
