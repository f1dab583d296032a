"""Functions that reduce axes."""

__all__: list[str] = []
