"""The parts of recurrent cells that take ``F``, or give names to Symbols."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gluonish.gluon import nn
from gluonish.gluon._operands import in_classic, is_symbol

_OWN_OPERATORS = ("relu", "sigmoid", "softsign", "tanh")


def activate(F: Any, inputs: Any, activation: Any, **kwargs: Any) -> Any:
    """Apply a named function, or a block. ``kwargs`` may hold the operator's ``name``."""
    if activation in _OWN_OPERATORS:
        return in_classic(getattr(F, activation), inputs, **kwargs)
    if isinstance(activation, str):
        return in_classic(F.Activation, inputs, act_type=activation, **kwargs)
    if isinstance(activation, nn.LeakyReLU) and is_symbol(inputs):
        return in_classic(F.LeakyReLU, inputs, act_type="leaky", slope=activation._alpha, **kwargs)
    return activation(inputs, **{key: x for key, x in kwargs.items() if key != "name"})


def stamped(cell: Any, F: Any) -> Callable[..., Any]:
    """``call(operator, name, ...)``, which puts the number of the cell's step before the name."""

    def call(operator: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        function = getattr(F, operator) if isinstance(operator, str) else operator
        return function(*args, name=f"t{cell._counter}_{name}", **kwargs)

    return call


def operator_for(F: Any, activation: Any) -> Callable[..., Any]:
    """``activation`` as the operator ``Activation``, where it can be that."""
    if isinstance(activation, str):
        return functools.partial(F.Activation, act_type=activation)
    return functools.partial(activate, F, activation=activation)


def gates(cell: Any, F: Any, x: Any, name: str, **axis: int) -> list[Any]:
    """``x`` in one slice for each of the cell's gates."""
    slices = stamped(cell, F)("SliceChannel", name, x, num_outputs=cell._gates, **axis)
    return [slices[i] for i in range(cell._gates)]


def contrib_lstm(
    cell: Any, F: Any, terms: list[Any], memory: Any, squash: Any, name: str
) -> tuple[Any, Any]:
    """The output and the memory of 1.9's other LSTM cells, which name fewer of their operators."""
    call, gate = stamped(cell, F), operator_for(F, cell._recurrent_activation)
    admit, forget, candidate, emit = (
        call(squash if letter == "c" else gate, letter, x)
        for letter, x in zip("ifco", terms, strict=True)
    )
    memory = call("elemwise_add", "state", forget * memory, admit * candidate)
    return call("elemwise_mul", name, emit, squash(memory)), memory
