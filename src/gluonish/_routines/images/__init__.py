"""Routines for convolutional nets and detectors.

Kernels want an image's channels last. Their results are views with the channels second, whose order
in memory NumPy's elementwise functions keep, so an image is moved only where it enters a net.
"""

from gluonish._routines.images import (  # noqa: F401  (the makers)
    convolution,
    detection,
    normalization,
    pictures,
    pooling,
    resizing,
)
