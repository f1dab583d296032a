"""The order of a graph's nodes, which is also that of saved graphs and their arguments."""

import sys

from gluonish._core.ir.graph import INPUT, Node, Port, topological_order


def node(*inputs):
    return Node(INPUT, {}, tuple(map(Port, inputs)))


def test_nodes_come_depth_first_and_once():
    x, y = node(), node()
    left, right = node(y), node(x, y)
    top = node(left, right)
    assert topological_order([Port(top), Port(left)]) == [y, left, x, right, top]


def test_what_only_an_outside_node_reads_is_left_out():
    x, y = node(), node()
    outside = node(x, y)
    top = node(outside, y)
    assert topological_order([Port(top)], is_outside=lambda found: found is outside) == [y, top]
    assert topological_order([Port(top)], inputs=[Port(outside)]) == [y, top]


def test_a_chain_may_be_deeper_than_the_recursion_limit():
    chain = [node()]
    for _ in range(2 * sys.getrecursionlimit()):
        chain.append(node(chain[-1]))
    assert topological_order([Port(chain[-1])]) == chain
