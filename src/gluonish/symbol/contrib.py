"""The functions of ``nd.contrib``, for Symbols."""

from gluonish import ndarray as _nd
from gluonish._core.base.pickling import publish as _publish
from gluonish.symbol import _mirror
from gluonish.symbol._control_flow import cond as cond, foreach as foreach, while_loop as while_loop
from gluonish.symbol._sampling import rand_zipfian as rand_zipfian

_mirror.mirror_classic(globals(), _nd.contrib, "_contrib_")
_publish(globals())
