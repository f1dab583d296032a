"""Operators of object detectors: boxes, anchors, and pooling over regions."""
