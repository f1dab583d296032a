"""The operators of neural layers."""

__all__: list[str] = []
