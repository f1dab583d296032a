import json
import math

import pytest
from hypothesis import given, settings, strategies as st

from gluonish._formats import attributes, symbol_json
from gluonish._formats.stored import FormatError
from gluonish._formats.symbol_json import Graph, Node

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def node(op, name, *inputs, **fields):
    return {"op": op, "name": name, "inputs": [[place, 0] for place in inputs], **fields}


def text(*nodes, version=None, **fields):
    if version:
        fields["attrs"] = {"mxnet_version": ["int", version]}
    return json.dumps({"nodes": nodes, "heads": [[len(nodes) - 1, 0]], **fields}, indent=1)


DATA = node("null", "data")


def test_an_unversioned_graph_is_upgraded_as_mxnet_upgrades_it():
    hints = {"gamma_lr_mult": "2", "wd_mult": "3"}
    norm = node("BatchNorm", "bn", 0, 1, 2, attr=hints, param={"eps": "0.1"})
    graph = symbol_json.loads(text(DATA, node("null", "g"), node("null", "b"), norm))
    assert [(x.name, x.attrs) for x in graph.nodes[1:]] == [
        ("g", {"__lr_mult__": "2"}),
        ("b", {}),
        ("bn_moving_mean", {"__init__": '["zero", {}]', "__wd_mult__": "3"}),
        ("bn_moving_var", {"__init__": '["one", {}]', "__wd_mult__": "3"}),
        ("bn", {"__wd_mult__": "3", "eps": "0.1"}),
    ]
    assert (graph.nodes[5].inputs, graph.heads) == ([(i, 0) for i in range(5)], [(5, 0)])
    assert symbol_json.loads(symbol_json.dumps(graph)).nodes == graph.nodes


@pytest.mark.parametrize(("version", "attrs"), [(904, {}), (905, {"axis": "-1"})])
def test_an_axis_of_minus_one_once_meant_all_axes(version, attrs):
    saved = text(DATA, node("argmin", "a", 0, attr={"axis": "-1"}), version=version)
    assert symbol_json.loads(saved).nodes[1].attrs == attrs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_graph_reads_the_same_however_its_text_was_saved(encoding):
    inner = Graph([Node("null", "x")], [(0, 0)], 20000, True)
    nodes = [Node("null", 'дан"ные[\\'), Node("_foreach", "loop", [(0, 0)], {"a": "1"}, [inner])]
    graph = Graph(nodes, [(1, 1)], 20000, True)
    saved = "\r\n" + symbol_json.dumps(graph, [1, 2]).replace("\n", "\r\n")
    assert symbol_json.loads(saved.encode(encoding)) == graph
    assert json.loads(saved)["node_row_ptr"] == [0, 1, 3]


def test_a_long_chain_in_reverse_order_is_sorted_without_recursion():
    nodes = [node("relu", f"r{i}", i + 1) for i in range(10_000)]
    graph = symbol_json.loads(text(*nodes, DATA, heads=[[0, 0]]))
    assert [x.inputs for x in graph.nodes] == [[], *([(i, 0)] for i in range(10_000))]
    assert graph.nodes[graph.heads[0][0]].name == "r0"


BAD_GRAPHS = {
    "cycle through the node 'a'": text(node("relu", "a", 1), node("relu", "b", 0)),
    "node 7, of 2": text(DATA, node("relu", "a", 7)),
    "node -1": text(DATA, node("relu", "a", -1)),
    "output 1 of 'data'": text(DATA, heads=[[0, 1]]),
    "two or three integers": text(DATA, heads=[[0.0, 0]]),
    "no outputs": text(DATA, heads=[]),
    "variable 'a' has inputs": text(DATA, node("null", "a", 0)),
    "not text": text(node("null", "a", attrs={"shape": [1]})),
    "node 0 lacks": text({"op": "null"}),
    "mxnet_version": text(DATA, version="new"),
    "lacks the lists": '{"architectures": []}',
    "nested more than": '{"nodes":' + "[" * 100_000,
    "line 3, column": text(DATA)[:16],
    "not UTF-8": text(DATA).replace("data", "é").encode("latin-1"),
    "thousands of digits": "9" * 5000,
}


@pytest.mark.parametrize(("cause", "saved"), BAD_GRAPHS.items(), ids=list(BAD_GRAPHS))
def test_a_bad_graph_is_refused_with_its_cause(cause, saved):
    with pytest.raises(FormatError, match=cause):
        symbol_json.loads(saved)


VALUES = {
    "(1,1)": (1, 1),
    "[1]": (1,),
    "(1L,)": (1,),
    " ( 0 , -1 )": (0, -1),
    "()": (),
    "(None, 1)": (None, 1),
    "((1, 2), [0.5])": ((1, 2), (0.5,)),
    "true": True,
    "1": 1,
    "1e-05": 1e-5,
    "-inf": -math.inf,
}
TEXTS = ["relu", '["one", {}]', "(1 2)", "(1,,)", "(1))", "(1]", "1+1", "1_0", "[" * 9 + "]" * 9]


@pytest.mark.parametrize(("saved", "value"), [*VALUES.items(), *zip(TEXTS, TEXTS, strict=True)])
def test_attributes_are_parsed_and_never_evaluated(saved, value):
    assert repr(attributes.parse(saved)) == repr(value)


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats()


@SEEDED
@given(SCALARS | st.lists(SCALARS | st.tuples(SCALARS), max_size=4).map(tuple))
def test_a_shown_attribute_parses_back(value):
    assert repr(attributes.parse(attributes.show(value))) == repr(value)


@SEEDED
@given(st.text("()[], 1.eL-Non"))
def test_any_text_parses_to_itself_or_to_a_value_that_shows_alike(saved):
    value = attributes.parse(saved)
    assert value == saved or attributes.parse(attributes.show(value)) == value
