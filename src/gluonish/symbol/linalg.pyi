# Written by scripts/symbol_stubs.py. Each function takes the arguments of its twin on arrays.

from collections.abc import Callable
from typing import Any

det: Callable[..., Any]
extractdiag: Callable[..., Any]
extracttrian: Callable[..., Any]
gelqf: Callable[..., Any]
gemm: Callable[..., Any]
gemm2: Callable[..., Any]
inverse: Callable[..., Any]
makediag: Callable[..., Any]
maketrian: Callable[..., Any]
potrf: Callable[..., Any]
potri: Callable[..., Any]
slogdet: Callable[..., Any]
sumlogdiag: Callable[..., Any]
syevd: Callable[..., Any]
syrk: Callable[..., Any]
trmm: Callable[..., Any]
trsm: Callable[..., Any]
