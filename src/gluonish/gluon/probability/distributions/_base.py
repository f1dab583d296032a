"""What all distributions share: checking, shapes, and the methods that follow from others."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, Self

from gluonish import numpy as np
from gluonish._core.base.dialect import default_float
from gluonish._core.base.errors import MXNetError, MXNetValueError, UnsupportedError, check_choice
from gluonish._core.base.pickling import versioned
from gluonish._core.base.state import thread
from gluonish._core.ir.array_type import Shape, ShapeLike, as_shape, as_sizes
from gluonish._core.ir.registry import Op
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops.common import broadcast_shape
from gluonish._ops.domains import POSITIVE
from gluonish.gluon.probability._math import operand, shape_of
from gluonish.gluon.probability.constraint import is_dependent
from gluonish.gluon.probability.utils import cached_property

__all__ = ["Distribution", "ExponentialFamily"]


def the_one_of(**choices: Any) -> dict[str, Any]:
    """The argument that was given, of several that say the same thing in different forms."""
    given = {name: value for name, value in choices.items() if value is not None}
    if len(given) != 1:
        raise MXNetValueError(
            "the distribution's parameters are missing or ambiguous.",
            expected=f"exactly one of {', '.join(choices)}",
            got=" and ".join(given) or "none",
        )
    return given


@versioned
class Distribution:
    """A batch of probability distributions, one for each element of the broadcast parameters.

    Parameters are numbers or arrays. A subclass of your own overrides the public methods that it can
    compute; the others raise ``NotImplementedError``.

    Args:
        event_dim: how many of a sample's last axes make up one event.
        validate_args: whether parameters outside ``arg_constraints``, and values outside ``support``,
            raise ``ValueError``. None leaves it to ``set_default_validate_args``.

    Attributes:
        has_grad: whether MXNet declares its samples to be differentiable by the parameters.
        has_enumerate_support: whether it declares ``enumerate_support``.

    Examples:
        >>> class Ramp(probability.Distribution):
        ...     def log_prob(self, value):
        ...         return np.log(2 * value)
        >>> print(Ramp(event_dim=0).pdf(np.array([0.25])))
        [0.5]
    """

    has_grad: Any = False
    has_enumerate_support: Any = False
    _validate_args = False
    _traced = False  # whether it was made in a trace, and so ends with it
    # The parameters that were given, each with the number of its axes that belong to one event.
    _event_axes: Mapping[str, int] = {}

    def __init__(self, event_dim: int | None = None, validate_args: bool | None = None) -> None:
        self.event_dim: Any = event_dim
        self._traced = thread.state.capture is not None
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Set ``validate_args`` for every distribution that is not given its own."""
        Distribution._validate_args = check_choice("validate_args", value, (True, False))

    @property
    def arg_constraints(self) -> Any:
        """The constraint on each parameter, by name."""
        raise self._missing("arg_constraints")

    @property
    def support(self) -> Any:
        """The constraint on its values."""
        raise self._missing("support")

    @property
    def mean(self) -> Any:
        """The expected value."""
        raise self._missing("mean")

    @property
    def variance(self) -> Any:
        """The variance of each element."""
        raise self._missing("variance")

    @property
    def stddev(self) -> Any:
        """The square root of the variance."""
        return np.sqrt(self.variance)

    def log_prob(self, value: Any) -> Any:
        """The logarithm of the density or the mass, for each event in ``value``."""
        return self._log_prob(self._checked(value))

    def pdf(self, value: Any) -> Any:
        """The density or the mass, for each event in ``value``."""
        return np.exp(self.log_prob(value))

    def cdf(self, value: Any) -> Any:
        """The probability of ``value`` or less."""
        return self._cdf(self._checked(value))

    def icdf(self, value: Any) -> Any:
        """The quantile: the point at which ``cdf`` reaches ``value``."""
        return self._icdf(operand(value))

    def sample(self, size: ShapeLike = None) -> Any:
        """Independent samples, of shape ``size`` and then that of an event.

        ``size`` ends with the shape of the batch, which is also its default.
        """
        batch, sizes = self._batch(), () if size is None else as_sizes(size)
        if sizes[:1] == (-2,):  # from ``sample_n_shape_converter``
            sizes = (*sizes[1:], *batch)
        sizes = as_shape(sizes)
        try:
            shape = broadcast_shape(sizes, batch)
        except MXNetError:
            raise MXNetError(
                f"size does not fit the parameters of this {type(self).__name__}.",
                expected=f"a shape that ends with {batch}",
                got=sizes,
                fix=f"sample_n({size}) draws so many for each parameter",
            ) from None
        return self._draw(shape)

    def sample_n(self, size: ShapeLike = None) -> Any:
        """Independent samples, of shape ``size``, then that of the batch, then that of an event."""
        return self.sample(None if size is None else (*as_shape(size), *self._batch()))

    def broadcast_to(self, batch_shape: ShapeLike) -> Self:
        """A copy whose parameters are broadcast to ``batch_shape``."""
        if not self._event_axes:
            raise self._missing("broadcast_to")
        result = copy.copy(self)
        for name in vars(self).keys() - self._event_axes.keys():
            if self._is_derived(name):
                delattr(result, name)
        for name, axes in self._event_axes.items():
            x = getattr(self, name)
            x = x if isinstance(x, np.ndarray) else np.array(x, device=self._device())
            event = x.shape[x.ndim - axes :]
            setattr(result, name, np.broadcast_to(x, (*as_sizes(batch_shape), *event)))
        return result

    def enumerate_support(self) -> Any:
        """Every possible value along a new first axis, for each member of the batch."""
        raise self._missing("enumerate_support")

    def entropy(self) -> Any:
        """The entropy, in nats."""
        raise self._missing("entropy")

    def perplexity(self) -> Any:
        """The exponential of the entropy."""
        return np.exp(self.entropy())

    def __repr__(self) -> str:
        shown = ((name, getattr(self, name)) for name in self._event_axes)
        parts = (
            f"{name}: size {x.shape}" if isinstance(x, np.ndarray) else f"{name}: {x}"
            for name, x in shown
        )
        return f"{type(self).__name__}({', '.join(parts)})"

    def _set_parameters(self, event_axes: int = 0, /, **parameters: Any) -> None:
        """Keep parameters, whose last so many axes belong to one event."""
        for name, value in parameters.items():
            setattr(self, name, value := operand(value))
            if len(shape_of(value)) < event_axes:
                raise MXNetValueError(
                    f"bad {name} for a {type(self).__name__}.",
                    expected=f"an array of {event_axes} or more dimensions",
                    got=f"shape {shape_of(value)}",
                )
        self._event_axes = {**self._event_axes, **dict.fromkeys(parameters, event_axes)}

    def _batch(self) -> Shape:
        """The shape of the batch."""
        if not self._event_axes:
            raise self._missing("this way of sampling")
        shapes = ((shape_of(getattr(self, name)), n) for name, n in self._event_axes.items())
        return broadcast_shape(*(shape[: len(shape) - axes] for shape, axes in shapes))

    def _device(self) -> Device | None:
        """Where the parameters are, unless all are numbers."""
        parameters = (getattr(self, name) for name in self._event_axes)
        return next((x.device for x in parameters if isinstance(x, np.ndarray)), None)

    def _is_derived(self, name: str) -> bool:
        return isinstance(getattr(type(self), name, None), cached_property)

    def _validate_parameters(self) -> None:
        for name, constraint in self.arg_constraints.items():
            if is_dependent(constraint) or (self._is_derived(name) and name not in vars(self)):
                continue
            try:
                setattr(self, name, constraint.check(getattr(self, name)))
            except MXNetValueError as error:
                error.add_note(f"That is the {name} of a {type(self).__name__}.")
                raise

    def _validate_samples(self, value: Any) -> Any:
        return self.support.check(value)

    def _checked(self, value: Any) -> Any:
        value = operand(value)
        return self._validate_samples(value) if self._validate_args else value

    def _log_prob(self, x: Any) -> Any:
        raise self._missing("log_prob")

    def _cdf(self, x: Any) -> Any:
        raise self._missing("cdf")

    def _icdf(self, p: Any) -> Any:
        raise self._missing("icdf")

    def _draw(self, shape: Shape) -> Any:
        """Samples for a shape to which the batch broadcasts."""
        raise self._missing("sample")

    def _gamma_family(self, sampler: Op, size: Shape, /, **parameters: Any) -> Any:
        """Samples that have gradients in either dialect; those of 1.9's ``np.random`` have none."""
        POSITIVE.check(**parameters)
        values, dtype, device = parameters.values(), default_float(), self._device()
        return invoke(sampler, *values, size=size, dtype=dtype, device=device, kind=np.ndarray)

    def _missing(self, name: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} does not define {name}.")


class ExponentialFamily(Distribution):
    """A distribution whose log-density is linear in some statistics of the value.

    Args:
        event_dim: how many of a sample's last axes make up one event.

    Examples:
        >>> isinstance(probability.Normal(0, 1), probability.ExponentialFamily)
        True
    """
