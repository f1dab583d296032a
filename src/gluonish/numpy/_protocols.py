"""Questions about dtypes and memory, and printing."""

__all__: list[str] = []
