"""MXNet's classic operators, by the names that graphs and files call them.

Each is an ``nd`` function. This module adds what a graph must know before there are arrays: which
arguments are inputs, and what the outputs are called.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from gluonish import ndarray as nd
from gluonish._core.ir.registry import Attrs, Op
from gluonish.symbol._nodes import numbered_outputs

_NAMESPACES = {
    "_contrib_": "contrib",
    "_linalg_": "linalg",
    "_image_": "image",
    "_sparse_": "sparse",
    "_": "_internal",
}
# Other spellings, and the one that files use.
_ALIASES = {
    **dict.fromkeys(["_plus", "_Plus", "_add"], "elemwise_add"),
    **dict.fromkeys(["_minus", "_Minus", "_sub"], "elemwise_sub"),
    **dict.fromkeys(["_mul", "_Mul"], "elemwise_mul"),
    **dict.fromkeys(["_div", "_Div"], "elemwise_div"),
    **dict.fromkeys(["ctc_loss", "_contrib_ctc_loss", "_contrib_CTCLoss"], "CTCLoss"),
    **{name: name.capitalize() for name in ("cast", "concat", "flatten", "pad", "reshape")},
    **{f"{name}_axis": name for name in ("max", "min", "sum")},
    **{name: f"_random_{name}" for name in ("normal", "uniform")},
    **{name: f"_{name}" for name in ("ravel_multi_index", "shuffle", "unravel_index")},
    "ElementWiseSum": "add_n",
    "Softmax": "SoftmaxOutput",
    "_contrib_box_non_maximum_suppression": "_contrib_box_nms",
    "_crop_assign": "_slice_assign",
    "_crop_assign_scalar": "_slice_assign_scalar",
    "broadcast_axes": "broadcast_axis",
    "broadcast_minus": "broadcast_sub",
    "broadcast_plus": "broadcast_add",
    "choose_element_0index": "pick",
    "crop": "slice",
    "flip": "reverse",
    "identity": "_copy",
    "split": "SliceChannel",
    "stop_gradient": "BlockGrad",
    "swapaxes": "SwapAxis",
}
# An operator's inputs are its leading parameters, for as long as they have names like these.
_INPUT_NAMES = frozenset(
    """
    A B C a alpha anchor anchors attention b bbox_pred beta bias bins cls_pred cls_prob condition d
    data data1 data2 data_lengths delta g gamma grad grads_sum_sq grid h high history im_info index
    index_vector indices k keys_values label label_lengths lags lam lda length lhs like loc loc_pred
    low lrs marks mask matches max_time mean means mhs mom moving_avg moving_mean moving_var mu n new_tensor
    offset old_tensor p parameters queries queries_keys_values query key score value dilation r1 r2
    refs rescale_grad rhs rois s sample samples sequence_length shape_like sigma src state
    state_cell stds trans u v valid_length var wds weight weight32 weights_sum_sq x y z
    """.split()  # noqa: SIM905
)
_NOT_INPUTS = {
    "_split_v2": "indices",
    "_contrib_SyncBatchNorm": "key",
    "_random_randint": "low",
    "_image_crop": "x",
    "_image_adjust_lighting": "alpha",
}
# Inputs that an operator has only with a flag: (the flag, its value when there is that input).
FLAGS = {
    "bias": ("no_bias", False),
    "trans": ("no_trans", False),
    "length": ("use_length", True),
    "sequence_length": ("use_sequence_length", True),
    "data_lengths": ("use_data_lengths", True),
    "label_lengths": ("use_label_lengths", True),
}
_CONDITIONS: dict[tuple[str, str], Callable[[Attrs], bool]] = {
    ("Deconvolution", "bias"): lambda attrs: not attrs.get("no_bias", True),
    ("LeakyReLU", "gamma"): lambda attrs: attrs.get("act_type") == "prelu",
    ("RNN", "state_cell"): lambda attrs: attrs.get("mode") == "lstm",
    ("_contrib_BilinearResize2D", "like"): lambda attrs: attrs.get("mode") == "like",
    ("_histogram", "bins"): lambda attrs: attrs.get("bin_cnt") is None,
}


def _with_statistics(spread: str) -> Callable[[Attrs], list[str]]:
    return lambda attrs: ["output", "mean", spread][: 3 if attrs.get("output_mean_var") else 1]


def _recurrent_outputs(attrs: Attrs) -> list[str]:
    count = (3 if attrs.get("mode") == "lstm" else 2) if attrs.get("state_outputs") else 1
    return ["output", "state_output", "statecell_output"][:count]


def _counted(attrs: Attrs) -> list[str]:
    return numbered_outputs(attrs["num_outputs"])


_PAIRS = """
    moments _histogram _linalg_gelqf _linalg_slogdet _linalg_syevd _contrib_bipartite_matching
    _contrib_box_encode _contrib_hawkesll _sample_unique_zipfian
"""
_BATCH_NORMS = ("BatchNorm", "BatchNorm_v1", "_contrib_SyncBatchNorm", "_contrib_BatchNormWithReLU")
_TOPK_OUTPUTS = {"both": numbered_outputs(2), "value": numbered_outputs(1)}
_LONE_OUTPUTS = {
    **dict.fromkeys(["CTCLoss", "_contrib_box_nms", "_linalg_det", "sort"], "output0"),
    "make_loss": "loss",
}
# The operators that can have several outputs.
OUTPUTS: dict[str, Callable[[Attrs], list[str]]] = {
    **dict.fromkeys(_PAIRS.split(), lambda attrs: numbered_outputs(2)),
    **dict.fromkeys(_BATCH_NORMS, _with_statistics("var")),
    **dict.fromkeys(["LayerNorm", "GroupNorm"], _with_statistics("std")),
    **dict.fromkeys(["SliceChannel", "amp_multicast", "_foreach", "_while_loop"], _counted),
    **dict.fromkeys(
        ["_contrib_Proposal", "_contrib_MultiProposal"],
        lambda attrs: ["output", "score"][: 2 if attrs.get("output_score") else 1],
    ),
    **dict.fromkeys(
        ["_sample_multinomial", "_sample_categorical"],
        lambda attrs: numbered_outputs(2) if attrs.get("get_prob") else ["output"],
    ),
    "RNN": _recurrent_outputs,
    "_cond": lambda attrs: _counted(attrs) if attrs["num_outputs"] > 1 else ["output"],
    "_contrib_MultiBoxTarget": lambda attrs: ["loc_target", "loc_mask", "cls_target"],
    "_split_v2": lambda attrs: numbered_outputs(attrs.get("sections") or len(attrs["indices"])),
    "topk": lambda attrs: _TOPK_OUTPUTS.get(attrs.get("ret_typ", ""), ["output"]),
}


class Operator(Op):
    """An ``nd`` function as the operator of nodes, whose attributes are its other arguments."""

    @functools.cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The function's parameters."""
        return dict(inspect.signature(self.fn).parameters)

    @functools.cached_property
    def is_variadic(self) -> bool:
        """Whether it takes any number of inputs."""
        return any(p.kind is p.VAR_POSITIONAL for p in self.parameters.values())

    @property
    def has_several_outputs(self) -> bool:
        """Whether it can, with some attributes."""
        return self.name in OUTPUTS

    @functools.cached_property
    def takes_any_keyword(self) -> bool:
        return any(p.kind is p.VAR_KEYWORD for p in self.parameters.values())

    @functools.cached_property
    def possible_inputs(self) -> tuple[str, ...]:
        """The names of all the inputs that it can have, unless it is variadic."""
        names: list[str] = []
        for name, parameter in {} if self.is_variadic else self.parameters.items():
            is_array = parameter.default is None or parameter.default is parameter.empty
            if name not in _INPUT_NAMES or not is_array or _NOT_INPUTS.get(self.name) == name:
                break
            names.append(name)
        return tuple(names)

    def input_names(self, attrs: Attrs) -> list[str]:
        """The names of the inputs that it has with these attributes."""
        if self.name == "UpSampling" and attrs.get("sample_type") == "bilinear":
            return ["data", "weight"]
        return [name for name in self.possible_inputs if self._has(name, attrs)]

    def _has(self, name: str, attrs: Attrs) -> bool:
        if condition := _CONDITIONS.get((self.name, name)):
            return condition(attrs)
        flag, wanted = FLAGS.get(name, ("", False))
        return flag not in self.parameters or bool(attrs.get(flag)) == wanted

    def state_positions(self, attrs: Attrs) -> Sequence[int]:
        """Which inputs are auxiliary states: those that a forward pass updates."""
        return [i for i, name in enumerate(self.input_names(attrs)) if name.startswith("moving_")]

    def output_names(self, attrs: Attrs, count: int = 1) -> list[str]:
        """What follows the node's name in the name of each output."""
        if self.name in OUTPUTS:
            return OUTPUTS[self.name](attrs)
        if attrs.get("num_weights", 1) > 1:
            return numbered_outputs(attrs["num_weights"])
        return [_LONE_OUTPUTS.get(self.name, "output")]

    def run(self, arrays: Sequence[Any], attrs: Attrs) -> Any:
        """Call the function on a node's inputs."""
        if self.is_variadic:
            return self.call(arrays, attrs)
        return self.call(dict(zip(self.input_names(attrs), arrays, strict=True)), attrs)

    def call(self, inputs: Any, attrs: Attrs) -> Any:
        """Call the function on inputs by name, or on a list of them if it is variadic."""
        return self.fn(*inputs, **attrs) if self.is_variadic else self.fn(**inputs, **attrs)

    def ordered(self, inputs: dict[str, Any], attrs: Attrs, given: int) -> list[Any]:
        """The inputs that a variadic operator got by keyword, after ``given`` by position."""
        return list(inputs.values())


# Operators that exist only in graphs, or that need more than their function says.
SPECIAL: dict[str, Operator] = {
    name: Operator("_sample_multinomial", nd.sample_categorical)
    for name in ("sample_multinomial", "_sample_multinomial")
}


def canonical(name: str) -> str:
    """The name that files give to the operator ``name``."""
    if name.startswith("_sparse_") and find(plain := name.removeprefix("_sparse_")):
        return canonical(plain)
    if name.startswith(("linalg_", "random_", "sample_")):
        return f"_{name}"
    return _ALIASES.get(name, name)


@functools.lru_cache(maxsize=4096)
def find(name: str) -> Operator | None:
    """The operator of this name, if there is one. No other function can be reached by a name."""
    if name in SPECIAL:
        return SPECIAL[name]
    prefix = next(filter(name.startswith, _NAMESPACES), "")
    namespace = getattr(nd, _NAMESPACES[prefix]) if prefix else nd
    function = vars(namespace).get(name if prefix == "_" else name.removeprefix(prefix))
    if not inspect.isfunction(function):
        return None
    if not {"out", "name"} <= inspect.signature(function).parameters.keys():
        return None
    if prefix == "_" and name[1:2].isupper() and name not in _ALIASES:  # _PlusScalar and its kin
        name = next(k for k, v in vars(namespace).items() if v is function and k.islower())
    return Operator(canonical(name), function)
