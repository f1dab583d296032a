"""The optimizers' update operators."""

__all__: list[str] = []
