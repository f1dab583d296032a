"""Operators on padded sequences."""

__all__: list[str] = []
