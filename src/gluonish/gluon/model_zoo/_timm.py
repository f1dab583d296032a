"""ImageNet weights from timm, for the networks whose architecture is exactly the same there.

That rules out the bottleneck ResNets: timm strides their second convolution and MXNet their first,
so the weights would fit and be wrong.
"""

from __future__ import annotations

import re
from typing import Any

from gluonish.gluon.model_zoo._hub import Repository

REPOSITORIES = {"resnet18_v1": "timm/resnet18.a1_in1k", "resnet34_v1": "timm/resnet34.a1_in1k"}

_STEM = {"conv1": "features.0", "bn1": "features.1", "fc": "output"}
_BODY = {"conv1": "body.0", "bn1": "body.1", "conv2": "body.3", "bn2": "body.4"}
_FIRST_STAGE = 4  # its position among the features


def our_name(theirs: str) -> str:
    """The path of one of timm's ResNet parameters in ours."""
    layer, _, field = theirs.rpartition(".")
    if re.search(r"bn\d$|downsample\.1$", layer):
        field = {"weight": "gamma", "bias": "beta"}.get(field, field)
    if found := re.fullmatch(r"layer(\d)\.(\d+)\.(.*)", layer):
        stage, block, part = found.groups()
        return f"features.{_FIRST_STAGE + int(stage) - 1}.{block}.{_BODY.get(part, part)}.{field}"
    return f"{_STEM[layer]}.{field}"


def weights(name: str) -> dict[str, Any]:
    """A network's arrays by our paths, from the Hugging Face Hub or its cache."""
    with Repository(REPOSITORIES[name]).weights() as files:
        learnt = [key for key in files if "num_batches_tracked" not in key]
        return {our_name(key): files[key].get_tensor(key) for key in learnt}
