"""Loops and branches that can be hybridized."""

__all__: list[str] = []
