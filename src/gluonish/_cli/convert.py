"""Turn a checkpoint into ONNX, ONNX into a checkpoint, or the arrays of either into another format."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import NamedTuple

from gluonish._arrays import saving
from gluonish._cli import checkpoints
from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.tracing.array import default_kind
from gluonish._formats import attributes, symbol_json, training_state

_WRITERS = {
    ".safetensors": saving.save_safetensors,
    ".npz": saving.save_npz,
    ".params": saving.save_parameters,
}
_INPUT = re.compile(r"(?:(.+)=)?[(\[]?([0-9]+(?:[,x] ?[0-9]+)*),?[)\]]?(?::(\w+))?")
_EXAMPLE = "1,3,224,224"
_ANY_SIZE = 62  # stands for a dynamic size of an ONNX file, unless --input gives another


class _Input(NamedTuple):
    name: str | None
    shape: tuple[int, ...]
    dtype: str | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        help="an .onnx file; a file of arrays; or a checkpoint's graph or prefix, for its last epoch",
    )
    parser.add_argument(
        "target",
        type=Path,
        help=f"ends in {', '.join(_WRITERS)} or .onnx; from ONNX, NAME-symbol.json for a checkpoint",
    )
    parser.add_argument(
        "--input",
        action="append",
        type=_parse_input,
        default=[],
        metavar="[NAME=]SHAPE[:DTYPE]",
        help=f"for ONNX, one for each input, such as data={_EXAMPLE}",
    )
    parser.add_argument(
        "--fixed",
        action="store_true",
        help="for ONNX, keep each input's first size; by default it is dynamic",
    )
    parser.add_argument("--symbol", type=Path, help="for ONNX, the graph, if it is named otherwise")


def _parse_input(text: str) -> _Input:
    if not (found := _INPUT.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"expected something like data={_EXAMPLE}, got {text!r}")
    return _Input(found[1], tuple(map(int, re.split("[,x]", found[2]))), found[3])


def run(arguments: argparse.Namespace) -> int:
    target = arguments.target
    if arguments.source.suffix.lower() == ".onnx":
        print(f"wrote {_from_onnx(arguments)} from {arguments.source}")
        return 0
    suffix = check_choice("suffix of the target", target.suffix.lower(), [*_WRITERS, ".onnx"])
    graph, arrays = checkpoints.find(arguments.source)
    if arrays is None:
        raise MXNetValueError(
            f"there is no .params file beside {graph}.",
            fix="give the file of arrays as the source, and the graph as --symbol",
        )
    if suffix == ".onnx":
        _to_onnx(arguments.symbol or graph, arrays, arguments)
    elif arguments.input or arguments.fixed or arguments.symbol:
        raise MXNetValueError(
            f"--input, --fixed and --symbol are for ONNX; {target} holds only arrays."
        )
    else:
        _WRITERS[suffix](target, _arrays_in(arrays))
    print(f"wrote {target} from {arrays}")
    return 0


def _from_onnx(arguments: argparse.Namespace) -> str:
    """Write the arrays, or else a checkpoint of MXNet's own operators, and name the files."""
    import numpy as np

    from gluonish.contrib import onnx

    source, target, suffix = arguments.source, arguments.target, arguments.target.suffix.lower()
    prefix = checkpoints.GRAPH.fullmatch(target.name)
    if arguments.symbol or not (prefix or suffix in _WRITERS):
        expected = f"a target that ends in -symbol.json, {', '.join(_WRITERS)}, and no --symbol"
        raise MXNetValueError("cannot convert an ONNX file so.", expected=expected, got=target)
    if not prefix:
        if arguments.input or arguments.fixed:
            raise MXNetValueError(
                f"--input and --fixed are for graphs; {target} holds only arrays."
            )
        _, weights, states = onnx.import_model(source)
        _WRITERS[suffix](target, weights | states)
        return str(target)
    net, declared = (
        onnx.import_to_gluon(source),
        dict(onnx.get_model_metadata(source)["input_tensor_data"]),
    )
    variables = {x.name: x.user_attrs for x in net._symbol._nodes() if x.is_variable}
    nodes = [
        symbol_json.Node("null", name, attrs={**variables.get(name, {}), "__shape__": str(shape)})
        for name, sizes in declared.items()
        for shape in [tuple(size or _ANY_SIZE + axis for axis, size in enumerate(sizes))]
    ]
    inputs = _inputs(nodes, arguments.input)
    net.export(
        target.with_name(prefix[1]),
        inputs=[np.zeros(x.shape, x.dtype) for x in inputs],
        dynamic_axes={} if arguments.fixed or not net._dynamic_axes else None,
    )
    return f"{target} and {target.with_name(f'{prefix[1]}-0000.params')}"


def _arrays_in(path: Path) -> dict[str, object]:
    found = checkpoints.by_name(saving.load(path, default_kind()))
    arrays = {name: array for name, array in found.items() if array is not None}
    if "manifest" in arrays and training_state.manifest_in(
        {"manifest": found["manifest"].asnumpy()}
    ):
        raise MXNetValueError(
            f"{path} holds the state of a training run.",
            fix="load it into the network, and convert what save_parameters writes",
        )
    return arrays


def _to_onnx(graph: Path | None, path: Path, arguments: argparse.Namespace) -> None:
    from gluonish import onnx, symbol

    if graph is None:
        raise MXNetValueError(
            f"ONNX needs a graph, and there is no -symbol.json file beside {path}.",
            fix='give it as --symbol, or call net.export(path, format="onnx") in the model\'s code',
        )
    arrays = _arrays_in(path)
    model = symbol.load(graph)
    variables = {x.name: x for x in checkpoints.inputs_of(checkpoints.read_graph(graph), arrays)}
    names = variables.keys() - onnx._labels(model)
    in_order = [variables[name] for name in dict.fromkeys(model.list_inputs()) if name in names]
    inputs = _inputs(in_order, arguments.input)
    onnx.export_model(
        model,
        arrays,
        [x.shape for x in inputs],
        [x.dtype for x in inputs],
        arguments.target,
        dynamic=not arguments.fixed,
        dynamic_input_shapes=None if arguments.fixed else [(None, *x.shape[1:]) for x in inputs],
    )


def _inputs(variables: list[symbol_json.Node], given: list[_Input]) -> list[_Input]:
    """A shape and a dtype for each variable: those given, by name or in order, or the graph's."""
    names = [node.name for node in variables]
    chosen = {
        x.name or name: x for x, name in zip(given, [*names, *[""] * len(given)], strict=False)
    }
    if len(chosen) < len(given) or not chosen.keys() <= set(names):
        got = ", ".join(x.name or "one with no name" for x in given)
        raise MXNetValueError(
            "these are not the graph's inputs.", expected=", ".join(names), got=got
        )
    inputs = []
    for node in variables:
        _, shape, dtype = chosen.get(node.name) or _Input(None, _saved_shape(node), None)
        inputs.append(_Input(node.name, shape, dtype or checkpoints.dtype_of(node) or "float32"))
    if unknown := [x.name for x in inputs if not x.shape]:
        raise MXNetValueError(
            f"the checkpoint has neither an array nor a shape for {', '.join(map(str, unknown))}.",
            fix=f"give each input's shape, as in --input {unknown[0]}={_EXAMPLE}",
        )
    return inputs


def _saved_shape(node: symbol_json.Node) -> tuple[int, ...]:
    match attributes.parse(node.attrs.get("__shape__", "")):
        case (int(batch), *rest) if all(isinstance(size, int) and size > 0 for size in rest):
            return max(batch, 1), *rest
    return ()
