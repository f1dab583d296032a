"""``gluon.metric``, where 1.x kept it."""

from gluonish.gluon.metric import *  # noqa: F403
from gluonish.gluon.metric import __all__ as __all__
