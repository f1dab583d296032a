"""The first tier: a pending graph run one call at a time, straight from its queue's code."""

from gluonish._core.engine.stepwise import blocks  # noqa: F401  (its maker)
