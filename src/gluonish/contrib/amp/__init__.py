"""``gluonish.amp`` at its 1.x path."""

import sys as _sys

from gluonish.amp import *
from gluonish.amp import __all__ as __all__, amp as amp

# One module under both paths, since libraries read its ``_amp_initialized``.
_sys.modules[f"{__name__}.amp"] = amp
