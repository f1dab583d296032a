"""What is random in the graph operators, and what they refuse."""

import numpy as onp
import pytest

import gluonish as mx
from gluonish import nd

COMPLETE = 1 - onp.eye(5, dtype="int64")
EDGES = COMPLETE * onp.arange(25).reshape(5, 5)


def graph():
    return nd.sparse.csr_matrix(EDGES)


def test_a_sample_has_the_graphs_edges_and_keeps_to_its_limits():
    vertices, edges, distances = nd.contrib.dgl_csr_neighbor_uniform_sample(
        graph(), nd.array([3]), num_hops=1, num_neighbor=2, max_num_vertices=5
    )
    chosen = vertices.asnumpy()[: vertices[-1].asscalar()]
    assert len(chosen) == 3
    assert distances.tolist()[:3] == (chosen != 3).tolist()
    expected = onp.zeros((5, 5))
    expected[chosen.tolist().index(3), chosen] = EDGES[3, chosen]
    assert (edges.asnumpy() == expected).all()


def test_neighbors_are_drawn_in_proportion_to_their_weights():
    mx.random.seed(0)
    count, odds = 400, nd.array([1, 0.6, 0.3, 0.1, 0])
    results = nd.contrib.dgl_csr_neighbor_non_uniform_sample(
        graph(), odds, *[nd.zeros(1)] * count, num_neighbor=1, max_num_vertices=2
    )
    drawn = onp.bincount([x.asnumpy()[1] for x in results[:count]], minlength=5)
    assert drawn / count == pytest.approx([0, 0.6, 0.3, 0.1, 0], abs=0.08)
    assert drawn[4] == 0


MISTAKES = {
    "must be a csr": lambda: nd.contrib.dgl_adjacency(nd.ones((2, 2))),
    "ids from 0 to 4": lambda: nd.contrib.edge_id(graph(), nd.array([5]), nd.array([0])),
    "must be sorted": lambda: nd.contrib.dgl_subgraph(graph(), nd.array([2, 0])),
    "too many seeds": lambda: nd.contrib.dgl_csr_neighbor_uniform_sample(
        graph(), nd.arange(3), max_num_vertices=2
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_explained(message):
    with pytest.raises(mx.MXNetError, match=message):
        MISTAKES[message]()
