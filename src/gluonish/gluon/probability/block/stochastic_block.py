"""Blocks that collect losses, such as a KL divergence, while they run."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from gluonish._core.base.errors import MXNetValueError
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.nn._containers import _Stack

__all__ = ["StochasticBlock", "StochasticSequential"]


class _Collected(NamedTuple):
    """The losses are results of ``forward``, so a trace replays them like any other."""

    output: Any
    losses: list[Any]


class StochasticBlock(HybridBlock):
    """A block whose ``forward`` sets losses aside, to be read from ``losses`` after the call.

    Examples:
        >>> class Latent(probability.StochasticBlock):
        ...     @probability.StochasticBlock.collectLoss
        ...     def forward(self, loc):
        ...         posterior = probability.Normal(loc, 1)
        ...         self.add_loss(probability.kl_divergence(posterior, probability.Normal(0, 1)))
        ...         return posterior.sample()
        >>> net = Latent()
        >>> sample = net(np.array([2]))
        >>> print(net.losses[0])
        [2.]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._losses: list[Any] = []
        self._losscache: list[Any] = []

    @staticmethod
    def collectLoss(func: Callable[..., Any]) -> Callable[..., Any]:
        """The decorator that ``forward`` needs, which gathers what ``add_loss`` is given."""

        @functools.wraps(func)
        def forward(self: StochasticBlock, *args: Any, **kwargs: Any) -> Any:
            self._losscache = []
            try:
                return _Collected(func(self, *args, **kwargs), self._losscache)
            finally:
                self._losscache = []

        return forward

    def add_loss(self, loss: Any) -> None:
        """Set an array, or a list of them, aside as a loss of this call."""
        self._losscache.append(loss)

    @property
    def losses(self) -> list[Any]:
        """What the last call gave to ``add_loss``, in order."""
        return self._losses

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run ``forward``, keep its losses, and return its result."""
        result = super().__call__(*args, **kwargs)
        if not isinstance(result, _Collected):
            raise MXNetValueError(
                f"{type(self).__name__}.forward does not collect its losses.",
                fix="decorate it with @StochasticBlock.collectLoss",
            )
        self._losses = result.losses
        return result.output

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_losses": []}  # inside a hybridized block they have no values


class StochasticSequential(_Stack, StochasticBlock):
    """Runs its blocks in order. Its ``losses`` has the list of each that is a ``StochasticBlock``.

    Examples:
        >>> class Latent(probability.StochasticBlock):
        ...     @probability.StochasticBlock.collectLoss
        ...     def forward(self, loc):
        ...         posterior = probability.Normal(loc, 1)
        ...         self.add_loss(probability.kl_divergence(posterior, probability.Normal(0, 1)))
        ...         return posterior.sample()
        >>> net = probability.StochasticSequential()
        >>> net.add(nn.Identity(), Latent())
        >>> sample = net(np.array([2]))
        >>> print(net.losses[0][0])
        [2.]
    """

    @StochasticBlock.collectLoss
    def forward(self, x: Any, *args: Any) -> Any:
        for block in self:
            result = block(x, *args)
            x, *args = result if isinstance(result, list | tuple) else [result]  # type: ignore[assignment]
            if isinstance(block, StochasticBlock):
                self.add_loss(block.losses)
        return (x, *args) if args else x
