# Written by scripts/symbol_stubs.py. Each function takes the arguments of its twin on arrays.

from collections.abc import Callable
from typing import Any

beta: Callable[..., Any]
chisquare: Callable[..., Any]
choice: Callable[..., Any]
exponential: Callable[..., Any]
f: Callable[..., Any]
gamma: Callable[..., Any]
gumbel: Callable[..., Any]
laplace: Callable[..., Any]
logistic: Callable[..., Any]
lognormal: Callable[..., Any]
multinomial: Callable[..., Any]
multivariate_normal: Callable[..., Any]
normal: Callable[..., Any]
pareto: Callable[..., Any]
power: Callable[..., Any]
rand: Callable[..., Any]
randint: Callable[..., Any]
randn: Callable[..., Any]
rayleigh: Callable[..., Any]
seed: Callable[..., Any]
shuffle: Callable[..., Any]
uniform: Callable[..., Any]
weibull: Callable[..., Any]
