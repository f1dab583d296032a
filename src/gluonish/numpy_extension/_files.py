"""Saving and loading arrays."""

__all__: list[str] = []
