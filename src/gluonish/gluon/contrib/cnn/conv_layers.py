"""The deformable convolutions, at their 1.9 path."""

from gluonish.gluon.nn import DeformableConvolution, ModulatedDeformableConvolution

__all__ = ["DeformableConvolution", "ModulatedDeformableConvolution"]
