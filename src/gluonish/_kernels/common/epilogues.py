"""What a kernel does to each result on its way to memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from gluonish._kernels.language import Float, elementwise

Activation = Callable[..., Any]  # a hashable, elementwise JAX function of a value and some numbers


class Epilogue(NamedTuple):
    """The arrays in ``activation(result + bias + residual, *numbers)``, of which any may be absent.

    The activation itself is a keyword of the kernel.

    Attributes:
        bias: one number for each channel.
        residual: an array like the result.
        numbers: arrays of one float32 each, such as the bounds of a clip.
    """

    bias: Any = None
    residual: Any = None
    numbers: tuple[Any, ...] = ()

    def applied(
        self, activation: Activation | None, x: Float, channel: Any, position: Any, count: Any
    ) -> Float:
        """Inside a kernel, the finished vector for ``count`` results that start at ``position``."""
        if self.bias is not None:
            x += self.bias[channel, count]
        if self.residual is not None:
            x += self.residual[position, count]
        if activation is None:
            return x
        return elementwise(activation, x, *(number.item() for number in self.numbers))


NO_EPILOGUE = Epilogue()
