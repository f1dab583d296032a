"""Rewrites of forward graphs. Importing this package enrols them, in order, with the lowering."""

from gluonish._core.lowering import PASSES
from gluonish._passes.channels_last import put_channels_last
from gluonish._passes.pooling import pool_tiles_by_mask

PASSES.extend([put_channels_last, pool_tiles_by_mask])
