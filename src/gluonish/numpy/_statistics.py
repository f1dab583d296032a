"""Statistics, histograms and cumulative functions."""

__all__: list[str] = []
