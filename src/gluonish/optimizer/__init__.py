"""Optimizers, with MXNet's arithmetic in either dialect."""

from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.pickling import publish as _publish
from gluonish.optimizer import contrib
from gluonish.optimizer._adam import FTML, AdaBelief, Adam, Adamax, AdamW, Nadam
from gluonish.optimizer._adaptive import AdaDelta, AdaGrad, Ftrl, RMSProp
from gluonish.optimizer._arguments import OPTIMIZERS as _OPTIMIZERS
from gluonish.optimizer._layerwise import LAMB, LANS, LARS, LBSGD
from gluonish.optimizer._momentum import DCASGD, NAG, SGD, SGLD, Signum, ccSGD
from gluonish.optimizer._testing import Test
from gluonish.optimizer.contrib import GroupAdaGrad
from gluonish.optimizer.optimizer import Optimizer, create, register
from gluonish.optimizer.updater import Updater, get_updater

__all__ = [
    "DCASGD",
    "FTML",
    "LAMB",
    "LANS",
    "LARS",
    "LBSGD",
    "NAG",
    "SGD",
    "SGLD",
    "AdaBelief",
    "AdaDelta",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Ftrl",
    "GroupAdaGrad",
    "Nadam",
    "Optimizer",
    "RMSProp",
    "Signum",
    "Test",
    "Updater",
    "ccSGD",
    "contrib",
    "create",
    "get_updater",
    "register",
]


_publish(globals())
_complete_arguments(globals(), _OPTIMIZERS)
