"""Image classifiers with MXNet's architectures and parameter names.

Pretrained ones take RGB images of shape (N, 3, H, W), scaled to [0, 1] and then normalized with the
means (0.485, 0.456, 0.406) and the deviations (0.229, 0.224, 0.225).
"""

from typing import Any

from gluonish._core.base.errors import check_choice as _check_choice
from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon.block import HybridBlock as _HybridBlock
from gluonish.gluon.model_zoo.vision._common import MODELS as _MODELS
from gluonish.gluon.model_zoo.vision.alexnet import *
from gluonish.gluon.model_zoo.vision.densenet import *
from gluonish.gluon.model_zoo.vision.inception import *
from gluonish.gluon.model_zoo.vision.mobilenet import *
from gluonish.gluon.model_zoo.vision.resnet import *
from gluonish.gluon.model_zoo.vision.squeezenet import *
from gluonish.gluon.model_zoo.vision.vgg import *


def get_model(name: str, **kwargs: Any) -> _HybridBlock:
    """A network by name, such as ``"mobilenet0.5"``; the keywords are those of ``resnet18_v1``."""
    return _MODELS[_check_choice("model", name.lower(), sorted(_MODELS))](**kwargs)


_publish(globals())
