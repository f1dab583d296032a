"""The batch of each workload, which every implementation shares."""

from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    inputs: tuple
    labels: tuple
    classes: int = 10
    trains: bool = True
    tokens: int = 0  # if the inputs are indices, how many there are to choose from


MAIN = {
    "tiny": Workload((32, 20), (32,)),
    "mlp": Workload((128, 784), (128,)),
    "loop": Workload((35, 32, 28), (32,)),
    "lenet": Workload((64, 1, 28, 28), (64,)),
    "resnet18": Workload((16, 3, 32, 32), (16,)),
    "mobilenet": Workload((8, 3, 96, 96), (8,)),
    "lstm": Workload((35, 32), (35, 32), classes=2000, tokens=2000),
    "transformer": Workload((16, 64, 128), (16,)),
    "resnet50-infer": Workload((1, 3, 224, 224), (1,), trains=False),
    "mobilenetv2-infer": Workload((1, 3, 224, 224), (1,), trains=False),
    "densenet": Workload((2, 3, 224, 224), (2,)),
    "inception": Workload((16, 3, 96, 96), (16,)),
    "unet": Workload((4, 3, 64, 64), (4, 64, 64)),
    "conv1d": Workload((16, 32, 512), (16,)),
    "embedding": Workload((256, 20), (256,), tokens=200_000),
}
# No kernel is tuned to these, so they show whether a gain carries over. "@" precedes the batch size.
UNTUNED = {
    f"{network}@{size}": Workload((size, 3, side, side), (size,))
    for network, side in (("vgg11", 48), ("squeezenet", 224), ("resnet34v2", 72))
    for size in (3, 12, 40)
}
# Batches that fill an accelerator.
LARGE = {
    "mlp@4096": Workload((4096, 784), (4096,)),
    "resnet18@512": Workload((512, 3, 32, 32), (512,)),
    "transformer@512": Workload((512, 64, 128), (512,)),
    "lstm@512": Workload((35, 512), (35, 512), classes=2000, tokens=2000),
    "resnet50-infer@64": Workload((64, 3, 224, 224), (64,), trains=False),
    "mobilenet@256": Workload((256, 3, 96, 96), (256,)),
}
WORKLOADS = MAIN | UNTUNED | LARGE
# GoogLeNet's first three modules: the widths of the 1×1, 3×3, 5×5 and pooling branches.
INCEPTION = [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64), (192, 96, 208, 16, 48, 64)]


def network_of(name):
    return name.partition("@")[0]


def batch(name):
    """Inputs and labels, in float32."""
    workload, random = WORKLOADS[name], np.random.RandomState(0)
    if workload.tokens:
        inputs = random.randint(workload.tokens, size=workload.inputs)
    else:
        inputs = random.standard_normal(workload.inputs)
    labels = random.randint(workload.classes, size=workload.labels)
    return inputs.astype("float32"), labels.astype("float32")
