"""Image classifiers with MXNet's architectures and parameter names.

Pretrained ones take RGB images of shape (N, 3, H, W), scaled to [0, 1] and then normalized with the
means (0.485, 0.456, 0.406) and the deviations (0.229, 0.224, 0.225).
"""

from typing import Any

from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.errors import check_choice as _check_choice
from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon._arguments import NETWORKS as _NETWORKS
from gluonish.gluon.block import HybridBlock as _HybridBlock
from gluonish.gluon.model_zoo.vision._common import MODELS as _MODELS
from gluonish.gluon.model_zoo.vision.alexnet import AlexNet as AlexNet, alexnet as alexnet
from gluonish.gluon.model_zoo.vision.densenet import (
    DenseNet as DenseNet,
    densenet121 as densenet121,
    densenet161 as densenet161,
    densenet169 as densenet169,
    densenet201 as densenet201,
)
from gluonish.gluon.model_zoo.vision.inception import (
    Inception3 as Inception3,
    inception_v3 as inception_v3,
)
from gluonish.gluon.model_zoo.vision.mobilenet import (
    MobileNet as MobileNet,
    MobileNetV2 as MobileNetV2,
    get_mobilenet as get_mobilenet,
    get_mobilenet_v2 as get_mobilenet_v2,
    mobilenet0_5 as mobilenet0_5,
    mobilenet0_25 as mobilenet0_25,
    mobilenet0_75 as mobilenet0_75,
    mobilenet1_0 as mobilenet1_0,
    mobilenet_v2_0_5 as mobilenet_v2_0_5,
    mobilenet_v2_0_25 as mobilenet_v2_0_25,
    mobilenet_v2_0_75 as mobilenet_v2_0_75,
    mobilenet_v2_1_0 as mobilenet_v2_1_0,
)
from gluonish.gluon.model_zoo.vision.resnet import (
    BasicBlockV1 as BasicBlockV1,
    BasicBlockV2 as BasicBlockV2,
    BottleneckV1 as BottleneckV1,
    BottleneckV2 as BottleneckV2,
    ResNetV1 as ResNetV1,
    ResNetV2 as ResNetV2,
    get_resnet as get_resnet,
    resnet18_v1 as resnet18_v1,
    resnet18_v2 as resnet18_v2,
    resnet34_v1 as resnet34_v1,
    resnet34_v2 as resnet34_v2,
    resnet50_v1 as resnet50_v1,
    resnet50_v2 as resnet50_v2,
    resnet101_v1 as resnet101_v1,
    resnet101_v2 as resnet101_v2,
    resnet152_v1 as resnet152_v1,
    resnet152_v2 as resnet152_v2,
)
from gluonish.gluon.model_zoo.vision.squeezenet import (
    SqueezeNet as SqueezeNet,
    squeezenet1_0 as squeezenet1_0,
    squeezenet1_1 as squeezenet1_1,
)
from gluonish.gluon.model_zoo.vision.vgg import (
    VGG as VGG,
    get_vgg as get_vgg,
    vgg11 as vgg11,
    vgg11_bn as vgg11_bn,
    vgg13 as vgg13,
    vgg13_bn as vgg13_bn,
    vgg16 as vgg16,
    vgg16_bn as vgg16_bn,
    vgg19 as vgg19,
    vgg19_bn as vgg19_bn,
)


def get_model(name: str, **kwargs: Any) -> _HybridBlock:
    """A network by name, such as ``"mobilenet0.5"``; the keywords are those of ``resnet18_v1``."""
    return _MODELS[_check_choice("model", name.lower(), sorted(_MODELS))](**kwargs)


_publish(globals())
_complete_arguments(globals(), _NETWORKS)
