"""The ``image`` namespace."""
