"""Kernels for networks in integers of 8 bits."""
