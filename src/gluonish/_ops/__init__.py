"""Operator definitions by topic, in pure JAX. The public frontends call them through ``invoke``."""

import importlib
import pkgutil


def load_all() -> None:
    """Import every topic, so that the registry is complete."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
