"""Elementwise functions of one operand."""

__all__: list[str] = []
