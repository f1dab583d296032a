"""Rewrites of graphs. Importing this package enrols them, in order, with the lowering."""

import functools

from gluonish._core.ir.lowering import LATE_PASSES, PASSES
from gluonish._passes.attention import fuse_attention
from gluonish._passes.batch_norms import tune_batch_norms
from gluonish._passes.chains import break_long_chains
from gluonish._passes.channels_last import put_channels_last
from gluonish._passes.cudnn import use_cudnn_attention
from gluonish._passes.dense import tune_dense_layers
from gluonish._passes.epilogues import fuse_epilogues
from gluonish._passes.lines import tune_lines
from gluonish._passes.lookups import tune_lookups
from gluonish._passes.masks import tune_dropouts
from gluonish._passes.opening import open_products
from gluonish._passes.products import tune_products
from gluonish._passes.pullbacks import tune_pullbacks
from gluonish._passes.recurrent import tune_recurrent_layers
from gluonish._passes.relays import relay_inputs
from gluonish._passes.rolling import roll_loops
from gluonish._passes.scaling import scale_in_kernels
from gluonish._passes.shared_weights import join_shared_gradients, keep_shared_products_apart
from gluonish._passes.substitutes import substitute_operators, substitute_primitives
from gluonish._passes.sums import add_gradients_in_kernels
from gluonish._passes.updates import update_after_gradients, update_in_kernels

for platform in ("cpu", "gpu", "tpu"):
    PASSES[platform].append(functools.partial(roll_loops, platform=platform))
PASSES["gpu"].append(use_cudnn_attention)
PASSES["cpu"] += [
    put_channels_last,
    tune_batch_norms,
    tune_dense_layers,
    open_products,
    fuse_attention,
    tune_products,
    keep_shared_products_apart,
    tune_lines,
    tune_lookups,
    tune_recurrent_layers,
    fuse_epilogues,
    relay_inputs,
    substitute_operators,
    tune_pullbacks,
    tune_dropouts,
    break_long_chains,
    update_after_gradients,
]
LATE_PASSES["cpu"] += [
    join_shared_gradients,
    add_gradients_in_kernels,
    scale_in_kernels,
    update_in_kernels,
    substitute_primitives,
]
