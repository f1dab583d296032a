"""The batch of each workload, which every implementation shares."""

from typing import NamedTuple

import numpy as np


class Workload(NamedTuple):
    inputs: tuple
    labels: tuple
    classes: int = 10
    trains: bool = True


WORKLOADS = {
    "tiny": Workload((32, 20), (32,)),
    "tiny-imperative": Workload((32, 20), (32,)),
    "mlp": Workload((128, 784), (128,)),
    "loop": Workload((35, 32, 28), (32,)),
    "lenet": Workload((64, 1, 28, 28), (64,)),
    "resnet18": Workload((16, 3, 32, 32), (16,)),
    "mobilenet": Workload((8, 3, 96, 96), (8,)),
    "lstm": Workload((35, 32), (35, 32), classes=2000),
    "transformer": Workload((16, 64, 128), (16,)),
    "resnet50-infer": Workload((1, 3, 224, 224), (1,), trains=False),
}


def batch(name):
    """Inputs and labels, in float32."""
    workload, random = WORKLOADS[name], np.random.RandomState(0)
    if name == "lstm":
        inputs = random.randint(workload.classes, size=workload.inputs)
    else:
        inputs = random.standard_normal(workload.inputs)
    labels = random.randint(workload.classes, size=workload.labels)
    return inputs.astype("float32"), labels.astype("float32")
