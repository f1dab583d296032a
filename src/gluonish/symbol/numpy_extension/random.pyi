# Written by scripts/symbol_stubs.py. Each function takes the arguments of its twin on arrays.

from collections.abc import Callable
from typing import Any

bernoulli: Callable[..., Any]
categorical: Callable[..., Any]
multinomial: Callable[..., Any]
normal_n: Callable[..., Any]
seed: Callable[..., Any]
uniform_n: Callable[..., Any]
