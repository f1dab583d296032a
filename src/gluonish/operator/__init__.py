"""Operators written in Python, and the list of those that are built in."""

from gluonish._core.base.pickling import publish as _publish
from gluonish.operator._custom import *
from gluonish.operator._listing import *
from gluonish.operator._python_ops import *

_publish(globals())
