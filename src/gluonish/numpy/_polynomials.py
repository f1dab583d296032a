"""Polynomials."""

__all__: list[str] = []
