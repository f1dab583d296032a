"""The ``sparse`` namespace."""
