"""Imports a published encoder and the zoo's exports, and compares them with onnxruntime.

``make onnx-import`` runs it. It downloads the encoder.
"""

import tempfile

import numpy as np
from huggingface_hub import hf_hub_download

import gluonish as mx
from gluonish.contrib.onnx import import_to_gluon
from gluonish.gluon.model_zoo import vision
from tests.onnx_import.test_importing import RANDOM, assert_agree, on_block, on_runtime

ZOO = """
    alexnet densenet121 inceptionv3 mobilenet1.0 mobilenetv2_1.0 resnet50_v1 resnet18_v2 squeezenet1.0
    vgg11_bn
""".split()  # noqa: SIM905


def compare(name, file, batches):
    net = import_to_gluon(file)
    for inputs in batches:
        assert_agree(on_block(net, inputs), on_runtime(file, inputs), 1e-4)
    print(name, "agrees")


def texts(batch, steps):
    mask = np.arange(steps) < RANDOM.integers(1, steps + 1, (batch, 1))
    return [
        RANDOM.integers(30_000, size=mask.shape),
        mask.astype("int64"),
        np.zeros(mask.shape, "int64"),
    ]


def main():
    file = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    compare("all-MiniLM-L6-v2", file, [texts(*x) for x in ((1, 1), (2, 7), (5, 40), (3, 256))])
    for name in ZOO:
        net, shape = vision.get_model(name), (3, *[299 if "inception" in name else 224] * 2)
        net.initialize(mx.init.MSRAPrelu())
        with tempfile.TemporaryDirectory() as folder:
            file = net.export(f"{folder}/m", format="onnx", inputs=(2, *shape))
            compare(name, file, [[RANDOM.standard_normal((n, *shape), "float32")] for n in (1, 3)])


if __name__ == "__main__":
    main()
