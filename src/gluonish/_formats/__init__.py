"""Bytes to plain data and back. Nothing here knows of arrays on devices."""
