"""MXNet's symbolic training interface, ``mx.mod``, for the checkpoints and scripts that use it."""

from gluonish._core.base.pickling import publish as _publish
from gluonish._module import loops as _loops, variables as _variables
from gluonish._module.bucketing import BucketingModule
from gluonish._module.group import DataParallelExecutorGroup
from gluonish._module.loops import BaseModule
from gluonish._module.module import Module
from gluonish._module.python import PythonLossModule, PythonModule
from gluonish._module.sequential import SequentialModule

__all__ = [
    "BaseModule",
    "BucketingModule",
    "DataParallelExecutorGroup",
    "Module",
    "PythonLossModule",
    "PythonModule",
    "SequentialModule",
]

# Private in MXNet, but imported by programs that have a module of their own.
_as_list = _loops.each
_check_input_names = _variables.check_input_names
_check_names_match = _variables.check_names_match
_parse_data_desc = _variables.parse_data_desc

_publish(globals())
