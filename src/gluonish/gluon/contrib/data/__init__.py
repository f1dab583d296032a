"""``gluon.data.IntervalSampler``, where 1.x kept it."""

from gluonish.gluon.data.sampler import IntervalSampler

__all__ = ["IntervalSampler"]
