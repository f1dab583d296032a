"""``Module``, as a thin layer on ``SymbolBlock`` and ``Trainer``."""
