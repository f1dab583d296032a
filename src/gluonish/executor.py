"""A Symbol bound to arrays; ``Symbol.bind`` and ``Symbol.simple_bind`` make one."""

from gluonish.symbol._executor import Executor

__all__ = ["Executor"]
