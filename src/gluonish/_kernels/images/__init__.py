"""Convolutions, pooling and normalizations of images."""
