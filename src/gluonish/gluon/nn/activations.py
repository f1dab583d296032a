"""Activation layers."""

from __future__ import annotations

import math
from typing import Any

from gluonish import initializer, ndarray as nd
from gluonish._core.base.errors import MXNetAssertionError, check_choice
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.nn.activations import activation, gelu_tanh, silu
from gluonish.gluon._operands import in_classic, is_np, np_name
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._common import building, check_counts

__all__ = ["ELU", "GELU", "SELU", "Activation", "LeakyReLU", "PReLU", "SiLU", "Swish"]


class Activation(HybridBlock):
    """Applies a function to each element.

    Args:
        activation: ``"relu"`` for ``max(x, 0)``, ``"sigmoid"`` for ``1 / (1 + exp(-x))``, ``"tanh"``,
            ``"softrelu"`` for ``log(1 + exp(x))``, ``"softsign"`` for ``x / (1 + abs(x))``,
            ``"log_sigmoid"``, or ``"mish"`` for ``x * tanh(softrelu(x))``.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.Activation("relu")(np.array([-1, 2])))
        [0. 2.]
    """

    def __init__(self, activation: str, **kwargs: Any) -> None:
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return str(vars(self).get("_act_type", "activation"))

    def forward(self, x: Any) -> Any:
        return invoke(activation, x, act_type=self._act_type)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.Activation, x, act_type=self._act_type, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"


def activation_of(layer: HybridBlock, activation: str | None) -> Activation | None:
    """The block for a layer's ``activation`` argument."""
    if activation is None:
        return None
    with layer._own_scope(is_ours=True):
        return Activation(activation, prefix=f"{activation}_")


def activated(layer: Any, y: Any) -> Any:
    """``y`` after the block that ``activation_of`` gave a layer, if it gave one."""
    return y if layer.act is None else layer.act(y)


class LeakyReLU(HybridBlock):
    """``x`` above zero, and ``alpha * x`` below.

    Args:
        alpha: the slope below zero.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.LeakyReLU(0.1)(np.array([-1, 2])))
        [-0.1  2. ]
    """

    def __init__(self, alpha: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if alpha < 0:
            raise MXNetAssertionError("LeakyReLU: bad alpha.", expected="0 or more", got=alpha)
        self._alpha = alpha

    def forward(self, x: Any) -> Any:
        return nd.LeakyReLU(x, slope=self._alpha)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.LeakyReLU, x, act_type="leaky", slope=self._alpha, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._alpha})"


class PReLU(HybridBlock):
    """``x`` above zero, and ``alpha * x`` below, where ``alpha`` is learnt.

    Args:
        alpha_initializer: by default, 0.25.
        in_channels: 1 for one slope, or the size of axis 1 for a slope for each channel.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> layer = nn.PReLU()
        >>> layer.initialize()
        >>> print(layer(np.array([-1, 2])))
        [-0.25  2.  ]
    """

    def __init__(
        self,
        alpha_initializer: Any = initializer.Constant(0.25),  # noqa: B008
        in_channels: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        with building(self):
            check_counts(in_channels=in_channels)
            self.alpha = self._new_parameter("alpha", shape=(in_channels,), init=alpha_initializer)

    def forward(self, x: Any) -> Any:
        return nd.LeakyReLU(x, self.alpha.data(x.device), "prelu")

    def hybrid_forward(self, F: Any, x: Any, alpha: Any) -> Any:
        return in_classic(F.LeakyReLU, x, alpha, act_type="prelu", name="fwd")


class ELU(HybridBlock):
    """``x`` above zero, and ``alpha * (exp(x) - 1)`` below.

    Args:
        alpha: minus the result's limit for very negative inputs.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.ELU()(np.array([-1, 2])))
        [-0.63212055  2.        ]
    """

    def __init__(self, alpha: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._alpha = alpha

    def forward(self, x: Any) -> Any:
        return nd.LeakyReLU(x, act_type="elu", slope=self._alpha)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        name = np_name(x, "leaky_relu")
        return in_classic(F.LeakyReLU, x, act_type="elu", slope=self._alpha, name=name)


class SELU(HybridBlock):
    """An ELU scaled so that it keeps a mean of 0 and a variance of 1.

    It computes ``1.0507 * x`` above zero, and ``1.7581 * (exp(x) - 1)`` below.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.SELU()(np.array([-1, 2])))
        [-1.1113307  2.101402 ]
    """

    def forward(self, x: Any) -> Any:
        return nd.LeakyReLU(x, act_type="selu")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return in_classic(F.LeakyReLU, x, act_type="selu", name="fwd")


class GELU(HybridBlock):
    """``x`` times the normal distribution function of ``x``.

    Args:
        approximation: ``"erf"`` is exact. ``"tanh"`` is the formula that GPT-2 was trained with.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.GELU()(np.array([-1, 2])))
        [-0.15865526  1.9544997 ]
    """

    _approximation = "erf"  # for older pickles

    def __init__(
        self, prefix: str | None = None, params: Any = None, *, approximation: str = "erf"
    ) -> None:
        super().__init__(prefix, params)
        self._approximation = check_choice("approximation", approximation, ("erf", "tanh"))

    def forward(self, x: Any) -> Any:
        if self._approximation == "erf":
            return nd.LeakyReLU(x, act_type="gelu")
        return invoke(gelu_tanh, x)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if self._approximation == "tanh":
            inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
            return 0.5 * x * (1 + in_classic(F.Activation, inner, act_type="tanh"))
        return in_classic(F.LeakyReLU, x, act_type="gelu", name="fwd")


class Swish(HybridBlock):
    """``x * sigmoid(beta * x)``.

    Args:
        beta: the steepness of the gate.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.Swish(beta=2)(np.array([-1, 2])))
        [-0.11920293  1.9640275 ]
    """

    def __init__(self, beta: float = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._beta = beta

    def forward(self, x: Any) -> Any:
        return x * nd.Activation(x if self._beta == 1 else self._beta * x, "sigmoid")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        scaled = self._beta * x
        return x * (F.npx.sigmoid(scaled) if is_np(x) else F.sigmoid(scaled, name="fwd"))


class SiLU(HybridBlock):
    """``x * sigmoid(x)``.

    Shape:
        Any shape, which the result keeps.

    Examples:
        >>> print(nn.SiLU()(np.array([-1, 2])))
        [-0.2689414  1.761594 ]
    """

    def forward(self, x: Any) -> Any:
        return invoke(silu, x)
