"""Loggers that write in MXNet's style: ``W0131 09:30:00 4242 train.py:main:12] message``."""

from __future__ import annotations

import logging
import sys
import warnings
import weakref
from logging import CRITICAL, DEBUG, ERROR, INFO, NOTSET, WARNING

__all__ = ["CRITICAL", "DEBUG", "ERROR", "INFO", "NOTSET", "WARNING", "getLogger", "get_logger"]

_FORMAT = "%(levelname).1s%(asctime)s %(process)d %(pathname)s:%(funcName)s:%(lineno)d] %(message)s"
_prepared: weakref.WeakSet[logging.Logger] = weakref.WeakSet()


def get_logger(
    name: str | None = None,
    filename: str | None = None,
    filemode: str | None = None,
    level: int = WARNING,
) -> logging.Logger:
    """The logger called ``name``. The first call for a name sets its level and where it writes.

    Args:
        name: None gives the root logger, which is left as it is.
        filename, filemode: a file for the bare messages, by default appended to, in place of
            standard error.
    """
    logger = logging.getLogger(name)
    if name is not None and logger not in _prepared:
        if filename:
            logger.addHandler(logging.FileHandler(filename, filemode or "a", encoding="utf-8"))
        else:
            handler = logging.StreamHandler(sys.stderr)
            handler.setFormatter(logging.Formatter(_FORMAT, "%m%d %H:%M:%S"))
            logger.addHandler(handler)
        logger.setLevel(level)
        _prepared.add(logger)
    return logger


def getLogger(
    name: str | None = None,
    filename: str | None = None,
    filemode: str | None = None,
    level: int = WARNING,
) -> logging.Logger:
    """The deprecated spelling of ``get_logger``."""
    warnings.warn("use get_logger in place of getLogger.", DeprecationWarning, stacklevel=2)
    return get_logger(name, filename, filemode, level)
