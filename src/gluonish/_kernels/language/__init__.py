"""The language of kernels: Python that writes LLVM's vector code as it runs."""

from gluonish._kernels.language.control import (
    LINE,
    SCRATCH_BYTES,
    Var,
    blocks,
    local,
    loop,
    parallel,
    scratch,
    vectors,
    while_,
    zeros,
)
from gluonish._kernels.language.dots import add_dots, widened_pairs
from gluonish._kernels.language.elementwise import elementwise, is_elementwise
from gluonish._kernels.language.shuffles import across, load_columns, store_columns
from gluonish._kernels.language.target import lanes, target
from gluonish._kernels.language.values import (
    Bool,
    Float,
    Int,
    Pointer,
    Unsigned,
    ceil_div,
    first_lanes,
    fma,
    lane_numbers,
    maximum,
    minimum,
    round_up,
    splat,
    vector,
    when,
    where,
)
