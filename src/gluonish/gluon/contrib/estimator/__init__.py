"""Training in one call: the ``Estimator``, and the handlers that hook into its loop."""

from gluonish._core.base.docstrings import complete_arguments as _complete_arguments
from gluonish._core.base.pickling import publish as _publish
from gluonish.gluon._arguments import HANDLERS as _HANDLERS
from gluonish.gluon.contrib.estimator import event_handler
from gluonish.gluon.contrib.estimator._history import History
from gluonish.gluon.contrib.estimator.batch_processor import BatchProcessor
from gluonish.gluon.contrib.estimator.estimator import Estimator
from gluonish.gluon.contrib.estimator.event_handler import *

__all__ = ["BatchProcessor", "Estimator", "History"]
__all__ += event_handler.__all__


_publish(globals())
_complete_arguments(globals(), _HANDLERS)
