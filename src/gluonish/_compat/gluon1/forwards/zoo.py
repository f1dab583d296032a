"""The blocks of the model zoo."""

from __future__ import annotations

from typing import Any

from gluonish._compat.gluon1.builtin_forwards import forward_of
from gluonish._compat.gluon1.operands import in_classic
from gluonish.gluon.model_zoo.vision import mobilenet, resnet
from gluonish.gluon.model_zoo.vision._common import Classifier


@forward_of(Classifier)
def _classifier(self: Any, F: Any, x: Any) -> Any:
    return Classifier.forward(self, x)


@forward_of(resnet._ResidualV1, resnet._ResidualV2)
def _residual(self: Any, F: Any, x: Any) -> Any:
    return self._compute(x, lambda y: in_classic(F.Activation, y, act_type="relu"))


@forward_of(mobilenet.RELU6)
def _relu6(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.clip, x, a_min=0, a_max=6, name="relu6")


@forward_of(mobilenet.LinearBottleneck)
def _linear_bottleneck(self: Any, F: Any, x: Any) -> Any:
    return in_classic(F.elemwise_add, self.out(x), x) if self.use_shortcut else self.out(x)
