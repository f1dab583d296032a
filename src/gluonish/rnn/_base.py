"""What all cells share: their variables, their first states, and unrolling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from gluonish import ndarray as nd, symbol as sym
from gluonish._core.base.errors import MXNetAssertionError
from gluonish._core.base.pickling import versioned
from gluonish.symbol import Symbol

Arrays = dict[str, Any]
States = list[Any]
Steps = Symbol | Sequence[Symbol]  # with an axis of steps, or one for each step
Unrolled = tuple[Any, States]


def normalize_sequence(
    length: int | None, inputs: Any, layout: str, merge: bool | None, in_layout: str | None = None
) -> tuple[Any, int]:
    """A sequence as one Symbol, as a list, or as it is if ``merge`` is None; and its axis of steps."""
    if inputs is None:
        raise MXNetAssertionError("unroll needs its inputs.", fix="pass sym.var('data')")
    axis, in_axis = layout.find("T"), (in_layout or layout).find("T")
    if not isinstance(inputs, Symbol):
        if length not in (None, len(inputs)):
            problem = "the inputs do not fit unroll's length."
            raise MXNetAssertionError(problem, expected=length, got=f"a list of {len(inputs)}")
        if merge:
            inputs = sym.Concat(*(sym.expand_dims(x, axis=axis) for x in inputs), dim=axis)
    elif merge is False:
        if len(inputs.list_outputs()) != 1:
            raise MXNetAssertionError("unroll takes no group.", fix="pass list(inputs)")
        inputs = list(sym.split(inputs, axis=in_axis, num_outputs=length, squeeze_axis=1))
    elif axis != in_axis:
        inputs = sym.swapaxes(inputs, dim1=axis, dim2=in_axis)
    return inputs, axis


@versioned
class RNNParams:
    """The variables of a cell. Cells that are given the same one share their weights.

    Args:
        prefix: what the variables' names start with.
    """

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._params: dict[str, Symbol] = {}

    def get(self, name: str, **kwargs: Any) -> Symbol:
        """The variable ``prefix + name``, which ``sym.var`` makes with ``kwargs`` the first time."""
        name = self._prefix + name
        if name not in self._params:
            self._params[name] = sym.var(name, **kwargs)
        return self._params[name]


@versioned
class BaseRNNCell:
    """The base of cells. A subclass defines ``state_info`` and ``__call__``.

    Args:
        prefix: what the names of its variables and operators start with.
        params: the variables of another cell, to share its weights.
    """

    _num_hidden: int

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._own_params = params is None
        self._prefix = prefix
        self._params = RNNParams(prefix) if params is None else params
        self._modified = False
        self.reset()

    def reset(self) -> None:
        """Number the steps and the first states from 0 again, for another graph."""
        self._init_counter = self._counter = -1

    def __call__(self, inputs: Symbol, states: States) -> tuple[Symbol, States]:
        """The output and the next states, from one step's input and the last states."""
        raise NotImplementedError

    @property
    def params(self) -> RNNParams:
        """Its variables."""
        self._own_params = False
        return self._params

    @property
    def state_info(self) -> list[Any]:
        """The ``shape`` and ``__layout__`` of each state. A size of 0 is that of the batch."""
        raise NotImplementedError

    @property
    def state_shape(self) -> list[tuple[int, ...]]:
        """The shape of each state."""
        return [info["shape"] for info in self.state_info]

    @property
    def _gate_names(self) -> Sequence[str]:
        return ()

    @property
    def _num_gates(self) -> int:
        return len(self._gate_names)

    def _check_unmodified(self) -> None:
        if self._modified:
            raise MXNetAssertionError(
                "this cell is inside a modifier, such as ZoneoutCell.", fix="call the modifier"
            )

    def begin_state(self, func: Callable[..., Symbol] = sym.zeros, **kwargs: Any) -> States:
        """The first states, each from ``func(name=..., shape=..., **kwargs)``.

        Args:
            func: such as ``sym.zeros``, or ``sym.var`` for states that are fed or trained.
        """
        self._check_unmodified()
        states = []
        for info in self.state_info:
            self._init_counter += 1
            name = f"{self._prefix}begin_state_{self._init_counter}"
            states.append(func(name=name, **{**kwargs, **(info or {})}))
        return states

    def _gate_keys(self) -> Iterator[tuple[str, list[str]]]:
        """The name of each array that holds all gates, with the names of its parts."""
        for group in ("i2h", "h2h") if self._gate_names else ():
            for kind in ("weight", "bias"):
                parts = [f"{self._prefix}{group}{gate}_{kind}" for gate in self._gate_names]
                yield f"{self._prefix}{group}_{kind}", parts

    def unpack_weights(self, args: Mapping[str, Any]) -> Arrays:
        """A copy of a dict of arrays, in which each of its gates has a weight and a bias apart."""
        arrays = dict(args)
        for whole, parts in self._gate_keys():
            packed, rows = arrays.pop(whole), self._num_hidden
            for i, part in enumerate(parts):
                arrays[part] = packed[i * rows : (i + 1) * rows].copy()
        return arrays

    def pack_weights(self, args: Mapping[str, Any]) -> Arrays:
        """The inverse of ``unpack_weights``: the arrays that its variables take."""
        arrays = dict(args)
        for whole, parts in self._gate_keys():
            arrays[whole] = nd.concatenate([arrays.pop(part) for part in parts])
        return arrays

    def unroll(
        self,
        length: int,
        inputs: Steps,
        begin_state: States | None = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> Unrolled:
        """The outputs of ``length`` steps, and the last states.

        Args:
            inputs: one Symbol in ``layout``, or a list with one for each step.
            begin_state: the first states; by default zeros.
            layout: ``"NTC"`` or ``"TNC"``, where T counts the steps and N the samples.
            merge_outputs: whether the outputs are one Symbol or a list; None takes the cheaper.
        """
        self.reset()
        steps, _ = normalize_sequence(length, inputs, layout, False)
        states, outputs = self._first_states(begin_state), []
        for step in steps:
            output, states = self(step, states)
            outputs.append(output)
        return normalize_sequence(length, outputs, layout, merge_outputs)[0], states

    def _first_states(self, given: States | None) -> States:
        return self.begin_state() if given is None else given

    def _next_step(self) -> str:
        """Count a step, and give what the names of its operators start with."""
        self._counter += 1
        return f"{self._prefix}t{self._counter}_"

    def _get_activation(self, inputs: Symbol, activation: Any, **kwargs: Any) -> Symbol:
        if isinstance(activation, str):
            return sym.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs, **kwargs)
