"""What Gluon keeps apart from its core. The submodules load on first use."""

from gluonish._core.base.lazy import submodules_on_demand as _submodules_on_demand

__getattr__, __dir__ = _submodules_on_demand(__name__)
