"""The operators of each precision. ``amp.init`` follows edits to the half and float32 lists."""

from gluonish.amp.lists import symbol_bf16, symbol_fp16

__all__ = ["symbol_bf16", "symbol_fp16"]
