"""NumPy's dtypes and constants, under the names that MXNet gives them."""

from __future__ import annotations

from numpy import (
    bool_,
    dtype,
    e,
    float16,
    float32,
    float64,
    inf,
    int8,
    int16,
    int32,
    int64,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from gluonish._core.ir.array_type import BFLOAT16

__all__ = [
    "NAN",
    "NINF",
    "NZERO",
    "PINF",
    "PZERO",
    "NaN",
    "bfloat16",
    "bool",
    "bool_",
    "boolean_dtypes",
    "dtype",
    "e",
    "float16",
    "float32",
    "float64",
    "floating_dtypes",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "integer_dtypes",
    "nan",
    "newaxis",
    "numeric_dtypes",
    "pi",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

bool = bool_
bfloat16 = BFLOAT16.type

NAN = NaN = nan
PINF, NINF = inf, -inf
PZERO, NZERO = 0.0, -0.0

boolean_dtypes = [dtype(bool_)]
integer_dtypes = [
    dtype(kind) for kind in (int8, int16, int32, int64, uint8, uint16, uint32, uint64)
]
floating_dtypes = [dtype(kind) for kind in (float16, float32, float64)]
numeric_dtypes = [*integer_dtypes, *floating_dtypes]
