"""MXNet's symbolic training interface, ``mx.mod``, for the checkpoints and scripts that use it."""

from gluonish._core.base.pickling import publish as _publish
from gluonish._module.bucketing import BucketingModule
from gluonish._module.loops import BaseModule
from gluonish._module.module import Module
from gluonish._module.python import PythonLossModule, PythonModule
from gluonish._module.sequential import SequentialModule

__all__ = [
    "BaseModule",
    "BucketingModule",
    "Module",
    "PythonLossModule",
    "PythonModule",
    "SequentialModule",
]

_publish(globals())
