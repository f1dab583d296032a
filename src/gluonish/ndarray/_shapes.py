"""Functions that change the shape of an array."""

__all__: list[str] = []
