"""Keywords for operators without attributes, which MXNet drops."""

import json

import pytest

from gluonish import MXNetError, nd, sym

CASES = {  # name: (function of F and x, its value at [1, 4])
    "two operands": (lambda F, x: F.broadcast_mul(x, x, axis=-1), [1, 16]),
    "one operand": (lambda F, x: F.sqrt(x, axis=-1), [1, 2]),
    "method": (lambda F, x: x.square(axis=-1), [1, 16]),
}


@pytest.mark.parametrize("F", [nd, sym], ids=["nd", "sym"])
@pytest.mark.parametrize(("function", "expected"), CASES.values(), ids=list(CASES))
def test_a_stray_keyword_warns_once_at_the_users_line(F, function, expected):
    x = nd.array([1, 4])
    with pytest.warns(UserWarning, match="axis= has no effect") as caught:
        y = function(F, x if F is nd else sym.var("x"))
    assert [warning.filename for warning in caught] == [__file__]
    assert (y if F is nd else y.eval(x=x)[0]).tolist() == expected


def test_a_saved_graph_may_hold_one():
    graph = json.loads(sym.sqrt(sym.var("x")).tojson())
    graph["nodes"][-1]["attrs"] = {"axis": "-1"}
    with pytest.warns(UserWarning, match="axis= has no effect"):
        (y,) = sym.load_json(json.dumps(graph)).eval(x=nd.array([1, 4]))
    assert y.tolist() == [1, 2]


def test_a_misnamed_input_is_an_error():
    with pytest.raises(MXNetError, match="no input 'date'"):
        sym.relu(date=sym.var("x"))
    with pytest.raises(MXNetError, match="no input 'output'"):
        nd.relu(nd.ones(2), output=nd.ones(2))
