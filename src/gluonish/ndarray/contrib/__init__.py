"""The ``contrib`` namespace."""
