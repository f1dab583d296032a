"""ONNX's operators as nodes of Symbols, for those that no operator of MXNet's expresses.

``_onnx_Slice`` is ONNX's ``Slice``. Its rule calls array functions, so it traces, has gradients and is
exported like any other code. None of this needs the ``onnx`` package.
"""

from gluonish.symbol._onnx import (  # noqa: F401  (importing them enrols their rules)
    control_flow,
    elementwise,
    indexing,
    integers,
    layers,
    pooling,
    recurrent,
    reductions,
    resizing,
    shapes,
)
