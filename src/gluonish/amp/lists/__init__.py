"""The operators of each precision, as constants. They describe the defaults, and do not set them."""

from gluonish.amp.lists import symbol_bf16, symbol_fp16

__all__ = ["symbol_bf16", "symbol_fp16"]
