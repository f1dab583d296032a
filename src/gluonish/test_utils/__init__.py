"""Helpers for testing code that uses arrays: comparisons, random inputs and gradient checks."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.test_utils._comparisons import *
from gluonish.test_utils._data import *
from gluonish.test_utils._distributions import *
from gluonish.test_utils._environment import *
from gluonish.test_utils._gradients import *
from gluonish.test_utils._inputs import *
from gluonish.test_utils._matrices import *
from gluonish.test_utils._optimizers import *
from gluonish.test_utils._symbols import *

_publish(globals())
