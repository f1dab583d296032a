"""The ``linalg`` namespace."""
