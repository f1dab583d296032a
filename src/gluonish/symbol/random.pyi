# Written by scripts/symbol_stubs.py. Each function takes the arguments of its twin on arrays.

from collections.abc import Callable
from typing import Any

binomial: Callable[..., Any]
categorical: Callable[..., Any]
exponential: Callable[..., Any]
exponential_like: Callable[..., Any]
gamma: Callable[..., Any]
gamma_like: Callable[..., Any]
generalized_negative_binomial: Callable[..., Any]
generalized_negative_binomial_like: Callable[..., Any]
multinomial: Callable[..., Any]
negative_binomial: Callable[..., Any]
negative_binomial_like: Callable[..., Any]
normal: Callable[..., Any]
normal_like: Callable[..., Any]
poisson: Callable[..., Any]
poisson_like: Callable[..., Any]
randint: Callable[..., Any]
randn: Callable[..., Any]
shuffle: Callable[..., Any]
uniform: Callable[..., Any]
uniform_like: Callable[..., Any]
