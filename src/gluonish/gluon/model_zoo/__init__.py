"""Ready-made networks."""

from typing import TYPE_CHECKING

from gluonish._core.base.lazy import submodules_on_demand as _submodules_on_demand

__all__ = ["from_pretrained", "model_store", "transformers", "vision"]

if TYPE_CHECKING:
    from gluonish.gluon.model_zoo import model_store, transformers, vision
    from gluonish.gluon.model_zoo.transformers import from_pretrained
else:
    __getattr__, __dir__ = _submodules_on_demand(
        __name__, from_pretrained="transformers:from_pretrained"
    )
