"""Reading an ONNX file, within limits, into a graph without functions and its arrays."""

from __future__ import annotations

import functools
import io
import math
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.errors import missing_extra
from gluonish._core.base.files import PathLike
from gluonish._formats import opening
from gluonish._formats.stored import FormatError

try:
    import onnx
    import onnx.inliner
    import onnx.version_converter
    from google.protobuf.message import DecodeError
except ImportError:
    raise missing_extra("Reading an ONNX file", "onnx", "onnx") from None

MAX_BYTES = 2**31 - 1  # protobuf's own
MAX_NODES = 1_000_000  # once its functions are inlined
LEAST_OPSET = 13  # older files are converted
STANDARD = "", "ai.onnx"
_SMALL = 1024  # elements of an array that shape inference may read
_MOST_ROUNDS = 16  # of functions within functions


class Model(NamedTuple):
    """The large initializers are in ``arrays``, and are inputs of ``proto``. ``opset`` is the file's."""

    proto: onnx.ModelProto
    arrays: dict[str, np.ndarray]
    folder: Path
    opset: int


def graphs_in(graph: Any) -> Iterator[Any]:
    """A graph or a function, and all graphs inside it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def parse(path: PathLike) -> onnx.ModelProto:
    """The file as it is, without any external data."""
    with opening.reading(path) as file:
        if file.seek(0, io.SEEK_END) > MAX_BYTES:
            raise FormatError("it is larger than 2 GiB, the limit for an ONNX file")
        file.seek(0)
        try:
            proto = onnx.ModelProto.FromString(file.read())
        except DecodeError:
            proto = onnx.ModelProto()
        if not (proto.ir_version and proto.graph.output and proto.opset_import):
            opening.identify(file, (), "it is not an ONNX file, or it is cut short or damaged")
        return proto


def array_of(tensor: onnx.TensorProto, folder: Path) -> np.ndarray:
    """A tensor's elements, which may lie in another file of the model's folder."""
    name = repr(tensor.name[:80])
    try:
        if min(tensor.dims, default=0) < 0 or len(tensor.dims) > 32:
            raise ValueError("bad sizes")
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            return _external(tensor, folder, name)
        return onnx.numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise FormatError(f"the array {name} is damaged ({error})") from None


def _external(tensor: onnx.TensorProto, folder: Path, name: str) -> np.ndarray:
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location, offset = fields["location"], int(fields.get("offset") or 0)
    path = Path(os.path.realpath(folder / location))
    if not path.is_relative_to(os.path.realpath(folder)):
        raise FormatError(
            f"the data of {name} is in {location[:200]!r}, which leads out of the model's folder; "
            "copy both into one folder, without links"
        )
    if not path.is_file():
        raise FormatError(f"the data of {name} is in {location[:200]!r}, which is missing")
    dtype, count = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type), math.prod(tensor.dims)
    if dtype.hasobject or not 0 <= offset <= path.stat().st_size - count * dtype.itemsize:
        raise FormatError(f"{location[:200]!r} is too short for the data of {name}")
    return np.fromfile(path, dtype, count, offset=offset).reshape(tensor.dims)


def read(path: PathLike, known: Collection[str]) -> Model:
    """The checked model with its types, in which operators that are not ``known`` have been inlined.

    That is if they are functions, of the file's or of ONNX's own.
    """
    proto, folder = parse(path), Path(os.fsdecode(path)).expanduser().parent
    with opening.named(os.fsdecode(path)):
        arrays = _take_arrays(proto, folder)
        _check_size(proto)
        try:
            return Model(_prepared(proto, known), arrays, folder, opset_of(proto))
        except FormatError:
            raise
        except Exception as error:  # onnx has many kinds
            raise FormatError(" ".join(str(error).split())[:500].rstrip(".")) from None


def _take_arrays(proto: onnx.ModelProto, folder: Path) -> dict[str, np.ndarray]:
    """Spares onnx's tools from copying the weights, and from opening files."""
    graph, arrays = proto.graph, {}
    if graph.sparse_initializer:
        raise FormatError("it has sparse arrays, which are not read")
    declared = {x.name for x in graph.input}
    for i, tensor in reversed(list(enumerate(graph.initializer))):
        if math.prod(tensor.dims) > _SMALL:
            arrays[tensor.name] = array_of(tensor, folder)
            if tensor.name not in declared:
                value = onnx.helper.make_tensor_value_info(
                    tensor.name, tensor.data_type, tensor.dims
                )
                graph.input.append(value)
            del graph.initializer[i]
    for part in (x for whole in (graph, *proto.functions) for x in graphs_in(whole)):
        held = (x for node in part.node for a in node.attribute for x in (a.t, *a.tensors))
        for tensor in (*getattr(part, "initializer", ()), *held):
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                tensor.CopyFrom(onnx.numpy_helper.from_array(array_of(tensor, folder), tensor.name))
    return arrays


def _check_size(proto: onnx.ModelProto) -> None:
    functions = {(x.domain, x.name, x.overload): x for x in proto.functions}

    @functools.cache
    def size_of(key: Any, depth: int) -> int:
        if depth > _MOST_ROUNDS:
            raise FormatError(f"its functions call one another more than {_MOST_ROUNDS} deep")
        nodes = (x for part in graphs_in(functions.get(key, proto.graph)) for x in part.node)
        keys = ((x.domain, x.op_type, x.overload) for x in nodes)
        return sum(size_of(x, depth + 1) if x in functions else 1 for x in keys)

    if size_of(None, 0) > MAX_NODES:
        raise FormatError(f"it has more than {MAX_NODES:,} nodes, the limit for an ONNX graph")


def opset_of(proto: onnx.ModelProto) -> int:
    """The version of ONNX's own operators that a model uses."""
    return next((x.version for x in proto.opset_import if x.domain in STANDARD), LEAST_OPSET)


def _prepared(proto: onnx.ModelProto, known: Collection[str]) -> onnx.ModelProto:
    proto.ir_version = max(proto.ir_version, 4)  # before which each initializer is also an input
    onnx.checker.check_model(proto)
    if opset_of(proto) > onnx.defs.onnx_opset_version():
        raise FormatError(f"it is of opset {opset_of(proto)}, which needs a newer onnx package")
    proto = onnx.inliner.inline_local_functions(proto) if proto.functions else proto
    if opset_of(proto) < LEAST_OPSET:
        proto = onnx.version_converter.convert_version(proto, LEAST_OPSET)
    tried: set[Any] = set()
    for _ in range(_MOST_ROUNDS):
        proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
        nodes = (x for part in graphs_in(proto.graph) for x in part.node)
        left = {(x.domain, x.op_type, *x.output) for x in nodes if x.op_type not in known}
        if not left - tried:
            break
        tried, names = left, sorted({x[:2] for x in left})
        proto = onnx.inliner.inline_selected_functions(proto, names, inline_schema_functions=True)
    return proto
