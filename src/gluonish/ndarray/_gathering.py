"""Reading and writing elements by position."""

__all__: list[str] = []
