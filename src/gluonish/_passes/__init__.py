"""Rewrites of forward graphs. Importing this package enrols them, in order, with the lowering."""

from gluonish._core.lowering import PASSES
from gluonish._passes.pooling import pool_tiles_by_mask

PASSES.extend([pool_tiles_by_mask])
