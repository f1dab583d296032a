"""Show what is in a file of arrays, a graph, a checkpoint, an ONNX file or saved optimizer states."""

from __future__ import annotations

import argparse
import collections
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gluonish._cli import checkpoints
from gluonish._formats import array_files, opening, pickles, symbol_json, training_state
from gluonish._formats.stored import FormatError, Sparse, Stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, help="any such file; the other half of a checkpoint is shown with it"
    )


def run(arguments: argparse.Namespace) -> int:
    sections, names, graph, arrays = [], None, None, None
    if arguments.file.suffix.lower() == ".onnx":
        sections.append(list(_describe_onnx(arguments.file)))
    else:
        graph, arrays = checkpoints.find(arguments.file)
    if arrays is not None:
        lines, names = _describe_file(arrays)
        sections.append(lines)
    if graph is not None:
        sections.insert(0, list(_describe_graph(graph, names)))
    print("\n\n".join("\n".join(map(_printable, lines)) for lines in sections))
    return 0


def _printable(line: str) -> str:
    """A file's names must not send commands to the terminal."""
    return (
        line
        if line.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
    )


def _describe_file(path: Path) -> tuple[list[str], list[str] | None]:
    """The lines about a file that is no graph, and the names of its arrays."""
    with opening.reading(path) as file:
        kind = opening.format_of(file)
        if kind == opening.PICKLE:
            return [
                f"{path}: MXNet's optimizer states",
                *_describe_pickle(pickles.read(file)),
            ], None
        arrays = checkpoints.by_name(array_files.read(file))
    if manifest := training_state.manifest_in(arrays):
        del arrays["manifest"]
        kind = f"gluonish {manifest.get('kind')}, version {manifest.get('version')}"
    return [f"{path}: {kind}", *_describe_arrays(arrays)], list(arrays)


def _describe_arrays(arrays: dict[str, Stored]) -> Iterator[str]:
    rows, elements, total = [], 0, 0
    for name, array in arrays.items():
        if array is None:
            rows.append((name, "null", "", ""))
            continue
        if isinstance(array, Sparse):
            dtype = f"{array.data.dtype} {array.stype}"
            size = sum(x.nbytes for x in (array.data, array.indices, array.indptr) if x is not None)
        else:
            dtype, size = str(array.dtype), array.nbytes
        rows.append((name, dtype, str(array.shape), _size(size)))
        elements, total = elements + math.prod(array.shape), total + size
    yield f"arrays: {len(arrays)}, with {elements:,} elements in {_size(total)}"
    yield from _table(rows)


def _describe_pickle(pickle: pickles.Pickle) -> Iterator[str]:
    match pickle.data:
        case (dict(states), pickles.Instance() as optimizer):
            yield f"optimizer: {optimizer.path}"
            yield f"updates: {optimizer.attributes.get('num_update')}"
        case dict(states):
            yield "optimizer: not saved"
        case _:
            raise FormatError("it is a pickle, but not of an optimizer's states")
    yield f"parameters: {len(states)}"


def _describe_graph(path: Path, saved: list[str] | None) -> Iterator[str]:
    from gluonish.symbol import _json

    graph = checkpoints.read_graph(path)
    version = f"{graph.version // 10000}.{graph.version // 100 % 100}.{graph.version % 100}"
    yield f"{path}: graph of {len(graph.nodes)} nodes, in the layout of MXNet {version}"
    yield "inputs:"
    inputs = checkpoints.inputs_of(graph, saved)
    yield from _table(
        [(x.name, x.attrs.get("__shape__", ""), checkpoints.dtype_of(x)) for x in inputs]
    )
    yield "outputs:"
    heads = [(graph.nodes[place], output) for place, output in graph.heads]
    yield from _table([(x.name + f"[{output}]" * bool(output), x.op) for x, output in heads])
    counts = collections.Counter(node.op for node in _all_nodes(graph))
    del counts[symbol_json.VARIABLE]
    yield "operators:"
    yield from _table([(op, str(count)) for op, count in counts.most_common()])
    yield f"unsupported operators: {', '.join(_json.unknown_operators(graph)) or 'none'}"


def _describe_onnx(path: Path) -> Iterator[str]:
    from gluonish._formats import onnx_files
    from gluonish.contrib.onnx._importing import RULES, Importer

    model, graph = onnx_files.read(path, RULES), onnx_files.parse(path).graph
    importer = Importer(model)
    with opening.named(str(path)):
        _, inputs = importer.symbol()

    def row(value: Any) -> tuple[str, str, str]:
        sizes = (x.dim_param or str(x.dim_value or "?") for x in value.type.tensor_type.shape.dim)
        return value.name, f"({', '.join(sizes)})", importer.types[value.name][0] or ""

    yield f"{path}: ONNX graph of {len(graph.node)} nodes, in opset {model.opset}"
    yield "inputs:"
    yield from _table([row(x) for x in graph.input if x.name in inputs])
    yield "outputs:"
    yield from _table(list(map(row, graph.output)))
    counts = collections.Counter(
        x.op_type for part in onnx_files.graphs_in(graph) for x in part.node
    )
    yield "operators:"
    yield from _table([(op, str(count)) for op, count in counts.most_common()])
    yield f"unsupported: {'' if importer.refused else 'nothing'}".rstrip()
    yield from _table([(line,) for line in importer.refused])
    yield from _describe_arrays(dict(importer.arrays))


def _all_nodes(graph: symbol_json.Graph) -> Iterator[symbol_json.Node]:
    for node in graph.nodes:
        yield node
        for subgraph in node.subgraphs:
            yield from _all_nodes(subgraph)


def _table(rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    widths = [min(max(map(len, column)), 60) for column in zip(*rows, strict=True)]
    for row in rows:
        yield f"  {'  '.join(map(str.ljust, row, widths))}".rstrip()


def _size(count: int) -> str:
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if count >> power:
            return f"{count / (1 << power):.1f} {unit}"
    return f"{count} B"
