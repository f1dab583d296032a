"""Transforms of images with boxes, and loaders that augment."""

from gluonish.gluon.contrib.data.vision import dataloader as dataloader, transforms as transforms
from gluonish.gluon.contrib.data.vision.dataloader import *
from gluonish.gluon.contrib.data.vision.transforms import *
