"""ImageNet weights from timm, for the networks whose architecture is exactly the same there.

That rules out the bottleneck ResNets: timm strides their second convolution and MXNet their first,
so the weights would fit and be wrong.
"""

from __future__ import annotations

import re
from typing import Any

from gluonish._core.base.errors import MXNetError, missing_extra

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
    try:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file
    except ImportError:
        feature = f"{name}(pretrained=True), without MXNet's own file,"
        raise missing_extra(feature, "huggingface-hub safetensors", "pretrained") from None
    try:
        path = hf_hub_download(REPOSITORIES[name], "model.safetensors")
    except Exception as error:  # the Hub's client has many kinds
        raise MXNetError(
            f"cannot fetch {REPOSITORIES[name]} from the Hugging Face Hub.",
            got=f"{type(error).__name__}: {error}",
            fix="check the network, or put MXNet's own weight file in root",
        ) from error
    arrays = load_file(path)
    return {our_name(key): x for key, x in arrays.items() if "num_batches_tracked" not in key}
