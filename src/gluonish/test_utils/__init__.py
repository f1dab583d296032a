"""Helpers for testing code that uses arrays: comparisons, random inputs and gradient checks."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.test_utils._comparisons import *
from gluonish.test_utils._distributions import *
from gluonish.test_utils._environment import *
from gluonish.test_utils._gradients import *
from gluonish.test_utils._inputs import *

_publish(globals())
