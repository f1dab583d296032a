"""Telling gluonish's own classes and methods from those of its users."""

from __future__ import annotations


def is_built_in(definition: object) -> bool:
    """Whether a class or a function is gluonish's own."""
    return str(getattr(definition, "__module__", "")).startswith("gluonish.")
