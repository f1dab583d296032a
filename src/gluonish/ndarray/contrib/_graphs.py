"""Subgraphs and samples of a graph, which is a CSR matrix whose values number its edges.

They run on the host, and have no gradients.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._arrays.base import filled
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.array_type import Shape, ShapeLike, as_shape
from gluonish._core.ir.registry import Attrs
from gluonish._core.ir.traits import numbered_outputs
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import adopt
from gluonish._core.tracing.capture import refuse_tracing
from gluonish._core.tracing.dispatch import deliver
from gluonish._formats.stored import Sparse
from gluonish.ndarray._composites import composite
from gluonish.ndarray.ndarray import NDArray
from gluonish.ndarray.sparse._arrays import (
    CSRNDArray,
    entry_numbers,
    places_among,
    wants_only_types,
)


def _stored(graph: Any) -> Any:
    refuse_tracing()
    if graph.stype != "csr":
        raise MXNetError("a graph must be a csr array.", got=graph.stype, fix="use tostype('csr')")
    return graph._to_stored()


def _vertices(ids: Any, count: int) -> np.ndarray:
    vertices = ids._host().astype(np.int64)
    if vertices.ndim != 1 or ((vertices < 0) | (vertices >= count)).any():
        raise MXNetValueError("bad vertices.", expected=f"a vector of ids from 0 to {count - 1}")
    return vertices


def _graph(shape: tuple[int, int], rows: Any, columns: Any, edges: Any) -> Sparse:
    return Sparse("csr", shape, edges, columns, np.searchsorted(rows, np.arange(shape[0] + 1)))


def _delivered(groups: Sequence[Sequence[Any]], like: Any, out: Any) -> Any:
    """The first result of each group as arrays, then the second of each, and so on."""

    def as_array(x: Any) -> Any:
        if isinstance(x, Sparse):
            return CSRNDArray._from_stored(x, like.device)
        return adopt(x, like.device, NDArray) if isinstance(x, np.ndarray) else x

    arrays = [as_array(x) for results in zip(*groups, strict=True) for x in results]
    return deliver(arrays[0] if len(arrays) == 1 else arrays, out)


def _placeholder(shape: Shape, graph: Any, dtype: Any = None) -> Any:
    """What stands for a result while shapes are inferred; by default with the edges' dtype."""
    return filled(NDArray, shape, 0, np.dtype(dtype or graph.dtype), graph.device)


def edge_id(data: Any, u: Any, v: Any, out: Any = None, name: str | None = None) -> Any:
    """The value of the graph ``data`` for each edge from ``u[i]`` to ``v[i]``, or -1 if it has none.

    Args:
        data: a CSR matrix of the edges' numbers.
        u, v: vectors of vertices.

    Examples:
        >>> graph = nd.array([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype="int64").tostype("csr")
        >>> u, v = nd.array([0, 1], dtype="int64"), nd.array([2, 2], dtype="int64")
        >>> print(nd.contrib.edge_id(graph, u, v).asnumpy())
        [ 2 -1]
    """
    if wants_only_types():
        return u.astype(data.dtype)
    graph = _stored(data)
    if u.shape != v.shape:
        raise MXNetValueError("u and v differ in shape.", got=f"{u.shape} and {v.shape}")
    wanted = _vertices(u, graph.shape[0]) * graph.shape[1] + _vertices(v, graph.shape[1])
    values = np.append(graph.data, np.array(-1).astype(graph.data.dtype))
    return _delivered([[values[places_among(entry_numbers(graph), wanted, -1)]]], data, out)


def dgl_adjacency(data: Any, out: Any = None, name: str | None = None) -> Any:
    """The graph ``data`` with a float32 1 for each edge.

    Args:
        data: a CSR matrix of the edges' numbers.

    Returns:
        A CSR matrix.

    Examples:
        >>> graph = nd.array([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype="int64").tostype("csr")
        >>> print(nd.contrib.dgl_adjacency(graph).asnumpy())
        [[0. 1. 1.]
         [1. 0. 0.]
         [1. 0. 0.]]
    """
    if wants_only_types():
        return data.astype(np.float32)
    graph = _stored(data)
    return _delivered([[graph._replace(data=np.ones(len(graph.data), np.float32))]], data, out)


def _induced(array: Any, ids: Any, mapping: bool, *, is_sample: bool) -> list[Any]:
    """The edges among the sorted vertices ``ids``: numbered anew, and then as they were.

    A sample has a row for each of those, and a whole graph one for every vertex.
    """
    if wants_only_types():
        return [_placeholder((len(ids), len(ids)), array) for _ in range(1 + bool(mapping))]
    graph = _stored(array)
    vertices = _vertices(ids, graph.shape[1 if is_sample else 0])
    if (np.diff(vertices) < 0).any():
        raise MXNetValueError("the vertices of a subgraph must be sorted.")
    rows = np.arange(len(vertices)) if is_sample else vertices
    starts, lengths = graph.indptr[rows], np.diff(graph.indptr)[rows]
    sources = np.repeat(np.arange(len(rows)), lengths)
    entries = np.arange(len(sources)) + (starts - lengths.cumsum() + lengths)[sources]
    targets = np.searchsorted(vertices, graph.indices[entries])
    kept = np.append(vertices, -1)[targets] == graph.indices[entries]
    size, edges = len(vertices), graph.data[entries[kept]]
    old = _graph((size, size), sources[kept], targets[kept], edges)
    return [old._replace(data=np.arange(len(edges), dtype=edges.dtype)), old][: 1 + bool(mapping)]


def _with_mappings(count: int, attrs: Attrs) -> list[str]:
    return numbered_outputs(count * (1 + bool(attrs.get("return_mapping"))))


@composite(outputs=lambda attrs: _with_mappings(attrs["num_args"] - 1, attrs))
def dgl_subgraph(
    *data: Any,
    num_args: int | None = None,
    return_mapping: bool = False,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The subgraphs on some sets of vertices, with vertices and edges numbered anew.

    Args:
        data: the graph, and then a sorted vector of vertices for each subgraph.
        return_mapping: follow the subgraphs with copies whose edges have their old numbers.

    Returns:
        A CSR matrix for each, or one bare.

    Examples:
        >>> graph = nd.array([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype="int64").tostype("csr")
        >>> nd.contrib.dgl_subgraph(graph, nd.array([0, 1], dtype="int64")).shape
        (2, 2)
    """
    groups = [_induced(data[0], ids, return_mapping, is_sample=False) for ids in data[1:]]
    return _delivered(groups, data[0], out)


@composite(outputs=lambda attrs: _with_mappings(attrs["num_args"] // 2, attrs))
def dgl_graph_compact(
    *graph_data: Any,
    num_args: int | None = None,
    return_mapping: bool = False,
    graph_sizes: ShapeLike = (),
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Sampled graphs as square matrices, without their empty rows and columns.

    Args:
        graph_data: the graphs that a sampler gave, and then their vectors of vertices.
        return_mapping: follow the results with copies whose edges have their old numbers.
        graph_sizes: how many vertices each graph has.

    Returns:
        A CSR matrix for each, or one bare.

    Examples:
        >>> graph = nd.array([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype="int64").tostype("csr")
        >>> sample = nd.contrib.dgl_csr_neighbor_uniform_sample
        >>> vertices, edges, _ = sample(graph, nd.array([0], dtype="int64"), max_num_vertices=4)
        >>> nd.contrib.dgl_graph_compact(edges, vertices, graph_sizes=(3,)).shape
        (3, 3)
    """
    sizes, groups = as_shape(graph_sizes), []
    if len(graph_data) != 2 * len(sizes):
        expected = f"{len(sizes)} graphs and as many vectors"
        raise MXNetValueError("bad graph_data.", expected=expected, got=len(graph_data))
    for size, sample, ids in zip(sizes, graph_data, graph_data[len(sizes) :], strict=False):
        if size > len(sample):
            raise MXNetValueError("bad graph_sizes.", expected=f"at most {len(sample)}", got=size)
        groups.append(_induced(sample, ids[:size], return_mapping, is_sample=True))
    return _delivered(groups, graph_data[0], out)


def _sampled(array: Any, seeds: Any, odds: Any, hops: int, fan_out: int, limit: int) -> list[Any]:
    """A breadth-first sample: its vertices, its edges, any weights, and each vertex's distance."""
    if odds is not None and odds.shape != array.shape[:1]:
        raise MXNetValueError("bad weights.", expected=array.shape[:1], got=odds.shape)
    if wants_only_types():
        ids = _placeholder((limit + 1,), array, np.int64)
        dtypes = [np.int64] if odds is None else [np.float32, np.int64]
        vectors = [_placeholder((limit,), array, dtype) for dtype in dtypes]
        return [ids, _placeholder((limit, array.shape[1]), array), *vectors]
    graph, generator = _stored(array), rng.host_generator()
    weights = None if odds is None else odds._host().astype(np.float32)
    distances = dict.fromkeys(_vertices(seeds, graph.shape[0]).tolist(), 0)
    if len(distances) > limit:
        raise MXNetValueError("too many seeds.", expected=f"at most max_num_vertices, {limit}")
    queue, chosen = list(distances), {}
    for vertex in queue:  # which grows
        if len(distances) >= limit or distances[vertex] >= hops:
            break
        entries = np.arange(graph.indptr[vertex], graph.indptr[vertex + 1])
        if len(entries) > fan_out:  # the first arrivals of a race are a weighted sample
            rates = 1.0 if weights is None else weights[graph.indices[entries]]
            arrivals = np.argsort(-rates / generator.exponential(size=len(entries)))
            entries = np.sort(entries[arrivals[:fan_out]])
        chosen[vertex] = entries
        for neighbor in graph.indices[entries].tolist():
            if neighbor not in distances and len(distances) < limit:
                distances[neighbor] = distances[vertex] + 1
                queue.append(neighbor)

    vertices, nothing = np.array(sorted(distances), np.int64), np.zeros(0, np.int64)
    by_row = [chosen.get(vertex, nothing) for vertex in vertices.tolist()]
    rows = np.repeat(np.arange(len(by_row)), list(map(len, by_row)))
    entries = np.concatenate([nothing, *by_row])
    edges = _graph((limit, graph.shape[1]), rows, graph.indices[entries], graph.data[entries])
    layers = np.array([distances[vertex] for vertex in vertices.tolist()], np.int64)
    vectors = [vertices, *(() if weights is None else [weights[vertices]]), layers]
    ids, *others = (np.pad(x, (0, limit - len(x))) for x in vectors)
    return [np.append(ids, len(vertices)), edges, *others]


@composite(outputs=lambda attrs: numbered_outputs(3 * (attrs["num_args"] - 1)))
def dgl_csr_neighbor_uniform_sample(
    *seed_arrays: Any,
    num_args: int | None = None,
    num_hops: int = 1,
    num_neighbor: int = 2,
    max_num_vertices: int = 100,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """Random neighborhoods of some sets of vertices.

    Args:
        seed_arrays: the graph, and then a vector of vertices for each sample to start from.
        num_hops, num_neighbor: how many steps are taken, and along how many edges of each vertex.
        max_num_vertices: where sampling stops, and the length that the results are padded to.

    Returns:
        Each sample's sorted vertices, with their count at the very end; then each one's edges, with
        a row for each of those vertices; then each one's distances from its seeds.

    Examples:
        >>> graph = nd.array([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype="int64").tostype("csr")
        >>> seeds = nd.array([1], dtype="int64")
        >>> found = nd.contrib.dgl_csr_neighbor_uniform_sample(graph, seeds, max_num_vertices=3)
        >>> print(found[0].asnumpy())
        [0 1 0 2]
    """
    graph, settings = seed_arrays[0], (num_hops, num_neighbor, max_num_vertices)
    samples = [_sampled(graph, seeds, None, *settings) for seeds in seed_arrays[1:]]
    return _delivered(samples, seed_arrays[0], out)


@composite(outputs=lambda attrs: numbered_outputs(4 * (attrs["num_args"] - 2)))
def dgl_csr_neighbor_non_uniform_sample(
    *seed_arrays: Any,
    num_args: int | None = None,
    num_hops: int = 1,
    num_neighbor: int = 2,
    max_num_vertices: int = 100,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """``dgl_csr_neighbor_uniform_sample``, with a vector of the vertices' weights after the graph.

    The weights of each sample's vertices come before the distances among the results.

    Args:
        *seed_arrays: the graph, the weights, and then a vector of vertices for each sample to start
            from.
        num_hops, num_neighbor: how many steps are taken, and along how many edges of each vertex.
        max_num_vertices: where sampling stops, and the length that the results are padded to.

    Examples:
        >>> graph = nd.array([[0, 1, 2], [3, 0, 0], [4, 0, 0]], dtype="int64").tostype("csr")
        >>> inputs = graph, nd.ones(3), nd.array([1], dtype="int64")
        >>> found = nd.contrib.dgl_csr_neighbor_non_uniform_sample(*inputs, max_num_vertices=3)
        >>> print(found[0].asnumpy())
        [0 1 0 2]
    """
    (graph, weights), settings = seed_arrays[:2], (num_hops, num_neighbor, max_num_vertices)
    samples = [_sampled(graph, seeds, weights, *settings) for seeds in seed_arrays[2:]]
    return _delivered(samples, seed_arrays[0], out)
