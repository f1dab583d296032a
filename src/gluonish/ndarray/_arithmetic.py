"""Elementwise functions of two or more operands."""

__all__: list[str] = []
