"""``mxnet.symbol_doc``, of which programs call one function."""

from __future__ import annotations

from typing import Any


class SymbolDoc:
    """The base of the classes that held the examples of MXNet's operators."""

    @staticmethod
    def get_output_shape(sym: Any, **input_shapes: Any) -> dict[str, Any]:
        """The shapes of a Symbol's outputs, by name."""
        return dict(zip(sym.list_outputs(), sym.infer_shape(**input_shapes)[1], strict=True))
