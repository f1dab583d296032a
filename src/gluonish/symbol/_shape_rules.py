"""What an operator's known shapes say about its unknown ones: those of weights, labels and states.

The shapes of outputs need no rules, since running an operator on stand-ins gives them.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish._core.ir.array_type import as_sizes
from gluonish._core.ir.registry import Attrs
from gluonish._ops.nn.recurrent import Architecture
from gluonish.ndarray import _unary

Sizes = Sequence[Any]  # of which any may be an ``Unknown``
Rule = Callable[[Sizes, Attrs], dict[str, Sizes]]


class Unknown:
    """A size that is not known yet. Sizes that must be equal come to point at one another."""

    __slots__ = ("equals",)

    def __init__(self) -> None:
        self.equals: Any = None


def is_known(shape: Sizes | None) -> bool:
    """Whether every size of a shape is."""
    return shape is not None and not any(type(size) is Unknown for size in shape)


def _computed(formula: Callable[..., Any], *sizes: Any) -> Any:
    return formula(*sizes) if is_known(sizes) else Unknown()


def _product(sizes: Sizes) -> Any:
    return sizes[0] if len(sizes) == 1 else _computed(lambda *all: math.prod(all), *sizes)


def _dense(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    inputs = _product(data[1:] if attrs.get("flatten", True) else data[-1:])
    return {"weight": (attrs["num_hidden"], inputs), "bias": (attrs["num_hidden"],)}


def _filters(data: Sizes, attrs: Attrs, transposed: bool = False) -> dict[str, Sizes]:
    filters, groups = attrs["num_filter"], attrs.get("num_group", 1)
    kernel, is_last = as_sizes(attrs["kernel"]), (attrs.get("layout") or "").endswith("C")
    channels = data[-1 if is_last else 1]
    first, second = (channels, filters) if transposed else (filters, channels)
    second = _computed(lambda size: size // groups, second)
    weight = (first, *kernel, second) if is_last else (first, second, *kernel)
    return {"weight": weight, "bias": (filters,)}


def _per_channel(default_axis: int) -> Rule:
    names = ("gamma", "beta", "moving_mean", "moving_var")
    return lambda data, attrs: dict.fromkeys(names, (data[attrs.get("axis", default_axis)],))


def _groups(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    size = attrs.get("num_groups", 1) if is_legacy() else data[1]
    return {"gamma": (size,), "beta": (size,)}


def _recurrent(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    layout = Architecture(
        attrs["mode"],
        attrs["state_size"],
        attrs["num_layers"],
        2 if attrs.get("bidirectional") else 1,
        attrs.get("projection_size"),
    )
    return {
        "parameters": (_computed(layout.size, data[2]),),
        "sequence_length": (data[1],),
        **dict(zip(("state", "state_cell"), layout.state_shapes(data[1]), strict=False)),
    }


def _class_labels(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    if attrs.get("multi_output"):
        return {"label": (data[0], _product(data[2:]))}
    return {"label": data[:-1] or data}


def _targets(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    return {"label": data[:1] if len(data) == 2 and data[1] == 1 else data}


def _picks(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    axis = attrs.get("axis", -1) % len(data)
    return {"index": (*data[:axis], *data[axis + 1 :]) or (1,)}


def _regions(scores: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    offsets = _computed(lambda channels: 2 * channels, scores[1])
    return {"bbox_pred": (scores[0], offsets, *scores[2:]), "im_info": (scores[0], 3)}


def _part(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    bounds = itertools.zip_longest(attrs["begin"], attrs["end"], attrs.get("step") or ())
    pairs = zip(data, itertools.starmap(slice, bounds), strict=False)
    cut = [len(range(size)[part]) for size, part in pairs]
    return {"rhs": (*cut, *data[len(cut) :])}


def _lengths(data: Sizes, attrs: Attrs) -> dict[str, Sizes]:
    return {"sequence_length": (data[1 - attrs.get("axis", 0)],)}


def _each(names: str, rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split(), rule)


# From the shape of an operator's first input to those of its others, by name.
FROM_DATA: dict[str, Rule] = {
    "FullyConnected": _dense,
    **_each("Convolution Convolution_v1", _filters),
    **_each("_contrib_DeformableConvolution _contrib_ModulatedDeformableConvolution", _filters),
    "Deconvolution": lambda data, attrs: _filters(data, attrs, transposed=True),
    **_each("BatchNorm BatchNorm_v1 InstanceNorm", _per_channel(1)),
    **_each("_contrib_SyncBatchNorm _contrib_BatchNormWithReLU", _per_channel(1)),
    "LayerNorm": _per_channel(-1),
    "GroupNorm": _groups,
    "LeakyReLU": lambda data, attrs: {"gamma": (data[min(1, len(data) - 1)],)},
    **_each(
        "Embedding _contrib_SparseEmbedding",
        lambda data, attrs: {"weight": (attrs["input_dim"], attrs["output_dim"])},
    ),
    "IdentityAttachKLSparseReg": lambda data, attrs: {"moving_avg": (data[1],)},
    "RNN": _recurrent,
    "SoftmaxOutput": _class_labels,
    **_each("SVMOutput softmax_cross_entropy", lambda data, attrs: {"label": data[:1]}),
    **_each("LinearRegressionOutput LogisticRegressionOutput MAERegressionOutput", _targets),
    **_each("SequenceLast SequenceMask SequenceReverse", _lengths),
    **_each("_contrib_Proposal _contrib_MultiProposal", _regions),
    **_each(
        "_sample_gamma _sample_generalized_negative_binomial _sample_negative_binomial "
        "_sample_normal _sample_uniform",
        lambda data, attrs: dict.fromkeys(("alpha", "beta", "high", "p", "sigma"), data),
    ),
    "_slice_assign": _part,
    "pick": _picks,
    "batch_take": lambda data, attrs: {"indices": data[:1]},
    "SpatialTransformer": lambda data, attrs: {"loc": (data[0], 6)},
}

_ALL_ALIKE = frozenset(
    """
    elemwise_add elemwise_sub elemwise_mul elemwise_div add_n _mod _power _maximum _minimum _hypot
    _equal _not_equal _greater _greater_equal _lesser _lesser_equal _logical_and _logical_or
    _logical_xor _grad_add multi_lars
    """.split()  # noqa: SIM905
)
_LIKE_THE_FIRST = frozenset(
    """
    Activation BatchNorm BlockGrad Cast Dropout InstanceNorm L2Normalization LayerNorm LeakyReLU
    MakeLoss SequenceMask SequenceReverse SoftmaxActivation SoftmaxOutput _copy amp_cast clip
    log_softmax make_loss ones_like reverse softmax zeros_like _contrib_round_ste _contrib_sign_ste
    """.split()  # noqa: SIM905
) | frozenset(_unary.__all__)


def equal_shapes(name: str, inputs: int) -> Sequence[int]:
    """The inputs of the operator ``name`` that have the shape of its first output."""
    if name in _ALL_ALIKE:
        return range(inputs)
    if name == "where":
        return (1, 2)
    return (0,) if name in _LIKE_THE_FIRST or name.endswith("_scalar") else ()


def from_neighbours(
    name: str, inputs: Sequence[Sizes | None], output: Sizes | None, attrs: Attrs
) -> Iterator[tuple[int, Sizes]]:
    """Shapes for inputs, by position, that follow from the other inputs and the first output."""
    if name in ("Concat", "_rnn_param_concat"):
        yield from _parts(inputs, output, attrs.get("dim", 1))
    elif name == "Reshape" and (data := inputs[0]) is not None and output and is_known(output):
        open_axes = [axis for axis, size in enumerate(data) if type(size) is Unknown]
        if len(open_axes) == 1:
            (axis,) = open_axes
            size = math.prod(output) // math.prod((*data[:axis], *data[axis + 1 :]))
            yield 0, (*data[:axis], size, *data[axis + 1 :])
    elif name == "UpSampling" and attrs.get("sample_type") == "bilinear" and inputs[0]:
        side = 2 * attrs["scale"] - attrs["scale"] % 2
        yield 1, (inputs[0][1], 1, side, side)


def _parts(
    inputs: Sequence[Sizes | None], output: Sizes | None, axis: int
) -> Iterator[tuple[int, Sizes]]:
    """The parts of a concatenation agree on the other axes, and open ones share what is left."""
    shapes = [shape for shape in (*inputs, output) if shape]
    if not shapes:
        return
    like = max(shapes, key=lambda shape: sum(type(size) is not Unknown for size in shape))
    axis %= len(like)
    lengths = [shape[axis] for shape in inputs if shape and is_known(shape[axis : axis + 1])]
    for position, shape in enumerate(inputs):
        if not is_known(shape):
            length = _computed(
                lambda total: (total - sum(lengths)) // max(len(inputs) - len(lengths), 1),
                output[axis] if output else Unknown(),
            )
            yield position, (*like[:axis], length, *like[axis + 1 :])
