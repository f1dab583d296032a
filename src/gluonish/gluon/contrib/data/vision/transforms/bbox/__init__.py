"""Transforms of images with boxes, and the arithmetic of boxes."""

from gluonish.gluon.contrib.data.vision.transforms.bbox import bbox, utils
from gluonish.gluon.contrib.data.vision.transforms.bbox.bbox import (
    ImageBboxCrop,
    ImageBboxRandomCropWithConstraints,
    ImageBboxRandomExpand,
    ImageBboxRandomFlipLeftRight,
    ImageBboxResize,
)

__all__ = [
    "ImageBboxCrop",
    "ImageBboxRandomCropWithConstraints",
    "ImageBboxRandomExpand",
    "ImageBboxRandomFlipLeftRight",
    "ImageBboxResize",
    "bbox",
    "utils",
]
