"""Recurrent networks and CTC."""

__all__: list[str] = []
