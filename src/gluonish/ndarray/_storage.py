"""Conversions between storage types."""

__all__: list[str] = []
