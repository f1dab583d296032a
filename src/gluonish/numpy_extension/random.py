"""The ``random`` namespace."""
