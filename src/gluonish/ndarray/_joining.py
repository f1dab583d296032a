"""Functions that join and split arrays."""

__all__: list[str] = []
