"""Gluon 1.x beyond its names, which ``tests/parity/cases/gluon1.py`` compares with MXNet's."""

import copy
import inspect
import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from gluonish._core.base import dialect as dialects
from gluonish.gluon import _dialect_warning, nn, rnn
from tests.parity import kit
from tests.parity.cases import gluon1 as table


@pytest.fixture(autouse=True)
def _legacy(_fresh_start):
    mx.set_dialect("1.9")


def drawn(nest, frontend="nd"):
    if isinstance(nest, list | tuple):
        return [drawn(x, frontend) for x in nest]
    return nest and kit.as_array(nest.draw(onp.random).astype("float32"), frontend)


def ready(block, *inputs):
    block.initialize()
    block(*inputs)
    kit.set_parameters(block)
    return block


def assert_same(got, wanted):
    got, wanted = kit.leaves(got), kit.leaves(wanted)
    assert got.keys() == wanted.keys()
    for path, x in wanted.items():
        assert (type(got[path]), got[path].shape, got[path].dtype) == (type(x), x.shape, x.dtype)
        onp.testing.assert_allclose(got[path].asnumpy(), x.asnumpy(), rtol=1e-4, atol=1e-5)


def through_hybrid_forward(block, *inputs):
    arrays = {name: parameter.data() for name, parameter in block._reg_params.items()}
    return block.hybrid_forward(nd, *inputs, **arrays)


# The kit checks each block's ``forward`` against MXNet, so here that is the reference.
BLOCKS = {
    **table.IN_BOTH_MODES,
    **table.CLASSIC_ONLY,
    "PoissonNLLLoss, full": (
        lambda: gluon.loss.PoissonNLLLoss(from_logits=False, compute_full=True),
        *(table.SHARES, table.SIGNS),
    ),
    "SDMLLoss": (gluon.loss.SDMLLoss, table.ROWS, table.ROWS),
}


ON_SYMBOLS = ["LSTM", "LSTM, projected", "CosineEmbeddingLoss", "SDMLLoss"]
ONE_BODY = ["BasicBlockV1", "BottleneckV2"]  # both methods run the same code


@pytest.mark.parametrize("name", [x for x in BLOCKS if x not in (*ON_SYMBOLS[:2], *ONE_BODY)])
def test_hybrid_forward_agrees_with_forward(name):
    make, *samples = BLOCKS[name]
    onp.random.seed(0)
    inputs = drawn(samples)
    block = ready(make(), *inputs)
    assert_same(through_hybrid_forward(block, *inputs), block(*inputs))


@pytest.mark.parametrize("name", ["Dense", "LSTM", "KLDivLoss", "PoissonNLLLoss", "L2Loss"])
def test_hybrid_forward_follows_the_modern_dialect_too(name):
    mx.set_dialect("2.0")
    make, *samples = BLOCKS[name]
    inputs = drawn(samples, "np")
    block = ready(make(), *inputs)
    assert_same(through_hybrid_forward(block, *inputs), block(*inputs))


class Standardized(nn.Conv2D):
    def hybrid_forward(self, F, x, weight, bias=None):
        return super().hybrid_forward(F, x, weight * 2, bias) + self._kwargs["num_filter"]


@pytest.mark.parametrize("hybridize", [False, True])
def test_a_subclass_builds_on_the_built_in_hybrid_forward(hybridize):
    layer = Standardized(3, 2, weight_initializer="ones", use_bias=False)
    layer.initialize()
    layer.hybridize(hybridize)
    assert_same(layer(nd.ones((1, 2, 2, 2))), nd.full((1, 3, 1, 1), 8 * 2 + 3))
    assert list(inspect.signature(nn.Dense.hybrid_forward).parameters)[1:] == [
        *("F", "x", "weight", "bias")
    ]


class Unrolled(gluon.HybridBlock):
    def __init__(self, cell, has_open_states):
        super().__init__()
        self.cell, self.has_open_states = cell, has_open_states

    def hybrid_forward(self, F, x, lengths):
        is_open = self.has_open_states and F is mx.sym
        states = self.cell.begin_state(func=F.zeros) if is_open else None
        return self.cell.unroll(2, x, states, merge_outputs=True, valid_length=lengths)


@pytest.mark.parametrize("name", table.CELLS)
def test_unroll_on_symbols(name):
    x, lengths = nd.random.normal(shape=(3, 2, 4)), nd.array([2, 1, 2])
    net = ready(Unrolled(table.CELLS[name](), has_open_states=False), x, lengths)
    wanted = net(x, lengths)
    for net.has_open_states in (False, True):
        net.hybridize()
        assert_same(net(x, lengths), wanted)
    outputs, states = net(mx.sym.var("x"), mx.sym.var("lengths"))
    arrays = {name: parameter.data() for name, parameter in net.collect_params().items()}
    first, *rest = mx.sym.Group([outputs, *states]).eval(x=x, lengths=lengths, **arrays)
    assert_same((first, rest), wanted)


@pytest.mark.parametrize("name", ON_SYMBOLS)
def test_a_block_on_symbols_computes_the_same(name):
    make, *samples = BLOCKS[name]
    inputs = drawn(samples)
    block = ready(make(), *inputs)
    arrays = {f"x{i}": x for i, x in enumerate(kit.leaves(inputs).values())}
    arrays |= {name: parameter.data() for name, parameter in block.collect_params().items()}
    outputs = kit.leaves(table.on_variables(block, samples)).values()
    assert_same(mx.sym.Group(list(outputs)).eval(**arrays), [*kit.leaves(block(*inputs)).values()])


def test_old_constructs_warn_once_if_no_dialect_was_chosen(monkeypatch):
    mx.set_dialect("2.0")
    monkeypatch.setattr(dialects, "_chosen", False)
    monkeypatch.setattr(_dialect_warning, "_given", False)
    gluon.model_zoo.vision.mobilenet_v2_0_25()  # built-in blocks use prefixes and scopes quietly
    rnn.ZoneoutCell(rnn.LSTMCell(2))
    with pytest.warns(UserWarning, match="prefix= is Gluon 1.x") as caught:
        table.Inner(True, prefix="a_")
    assert [warning.filename for warning in caught] == [table.__file__]


def test_old_constructs_in_the_modern_dialect():
    mx.set_dialect("2.0")
    net = table.Inner(True, prefix="a_")
    twin = table.Inner(True, params=net.collect_params())
    assert type(net.collect_params()) is dict
    assert list(net.collect_params())[:3] == ["scale", "shift", "first.weight"]
    assert twin.collect_params() == net.collect_params()
    assert (net.first.weight.name, nn.Dense(1).weight.name) == ("a_dense0_weight", "weight")
    assert net.params.get("factor") is net.params.get("scale") is net.scale
    assert net.params.get("other") is None
    assert nn.Dense(3, params=net.first.params).weight is net.first.weight


class Modern(gluon.Block):
    """Written for 2.0, to which none of these attributes means anything."""

    def __init__(self):
        self._name = "early"
        super().__init__()
        self.name, self.prefix, self._params = "mine", 3, [1]
        self.weight = gluon.Parameter(shape=(1,), init="ones")


def test_blocks_keep_attributes_of_their_own(dialect):
    net = nn.Sequential()
    net.add(Modern(), Modern())
    net.initialize()
    assert (net[0].name, net[0].prefix, net[0]._params) == ("mine", 3, [1])
    assert net[0]._name == "early" or dialect == "1.9"
    assert list(net.collect_params().values()) == [net[0].weight, net[1].weight]
    assert net.collect_params()["1.weight"] is net[1].weight


def test_what_no_attribute_holds_still_counts():
    class Listed(gluon.Block):
        def __init__(self):
            super().__init__(prefix="l_")
            self.params.get("loose", shape=1)
            self.extra = {"d_weight": gluon.Parameter("d_weight", shape=1)}

        def collect_params(self, select=None):
            found = super().collect_params(select)
            found.update(self.extra)
            return found

    net = table.filled(nn.Sequential(), Listed())
    net.initialize()
    net.cast("float16")
    dtypes = {name: x.data().dtype for name, x in net.collect_params().items()}
    assert dtypes == {"l_loose": onp.float16, "d_weight": onp.float32}


def test_replaced_parameters_leave_the_dictionary():
    layer, other = nn.Dense(1, prefix="a_"), nn.Dense(1, prefix="b_")
    layer.share_parameters({"weight": other.weight})
    assert list(layer.collect_params()) == ["a_bias", "b_weight"]
    del layer.bias
    assert list(layer.collect_params()) == ["b_weight"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies(clone, dialect):
    x = nd.ones((2, 3))
    net = ready(table.Inner(True, prefix="a_"), x)
    assert net.params
    twin = clone(net)
    assert (twin.name, twin.params.get("factor", shape=(1, 3))) == ("a", twin.scale)
    both = table.filled(nn.HybridSequential(), net, twin)
    assert len(set(both.collect_params().values())) == len(both.collect_params()) == 16
    assert_same(twin(x), net(x))


def test_a_pickle_without_names(dialect):
    x = nd.ones((2, 3))
    net = ready(table.filled(nn.HybridSequential(), nn.Dense(3, "relu"), nn.Dense(2)), x)
    wanted = net(x)
    for _, block in net._walk():
        for field in ("_prefix", "_name", "_params", "_empty_prefix", "_named_by_user"):
            del vars(block)[field]
        for parameter in block._reg_params.values():
            parameter._name = parameter._name.rpartition("_")[2]
            del parameter._flat_name, parameter._claims_name
    old = pickle.loads(pickle.dumps(net))
    assert len(old.collect_params()) == 4
    assert len(set(old(mx.sym.var("x")).list_arguments())) == 5
    assert_same(old(x), wanted)


@pytest.mark.parametrize("kind", [gluon.Block, nn.Activation, rnn.ZoneoutCell, rnn.LSTM])
def test_no_attribute_raises_even_before_init(kind):
    block = kind.__new__(kind)
    block.note = 1
    assert {"name", "prefix", "params", "note"} <= {x for x in dir(block) if [getattr(block, x)]}


class Dropped(gluon.Parameter):
    """A parameter that takes over another's private state, as weight dropout does."""

    def __init__(self, other):
        super().__init__(other.name, other.grad_req, other._shape, other.dtype)
        for field in ("data", "grad", "ctx_list", "ctx_map", "deferred_init", "var", "trainer"):
            setattr(self, f"_{field}", getattr(other, f"_{field}"))

    def data(self, ctx=None):
        return self._check_and_get(self._data, ctx) * 2


def test_private_state_is_live():
    layer = nn.Dense(1, in_units=1, weight_initializer="ones", activation="relu")
    layer.initialize()
    assert layer.weight._ctx_map == [[], [0]]
    layer.weight = layer.params._params[layer.weight.name] = Dropped(layer.weight)
    assert isinstance(layer.collect_params()[layer.weight.name], Dropped)
    layer.act._act_type = "softsign"
    assert layer(nd.array([[-1.5]])).asscalar() == -0.75
    with pytest.raises(mx.MXNetError, match="not been initialized"):
        Dropped(nn.Dense(1).weight).data()

    dropout, norm = nn.Dropout(0.9), nn.BatchNorm(epsilon=0)
    dropout._rate, norm._kwargs["use_global_stats"] = 0, True
    norm.initialize()
    with autograd.record():
        assert_same(norm(dropout(nd.ones((2, 2)))), nd.ones((2, 2)))


@pytest.mark.parametrize("strip", [False, True])
def test_a_flat_file_loads_in_either_dialect(dialect, strip, tmp_path):
    mx.set_dialect("1.9")
    x = nd.ones((2, 3))
    net = ready(table.Outer(True, True, prefix="net_"), x)
    net.collect_params().save(tmp_path / "flat", strip_prefix="net_" if strip else "")
    wanted = net(x)
    mx.set_dialect(dialect)
    other = table.Outer(True, True, prefix="net_")
    other.load_parameters(tmp_path / "flat")
    assert_same(other(x), wanted)


def test_a_flat_file_that_does_not_fit_changes_nothing(tmp_path):
    nd.save(str(tmp_path / "flat"), {"arg:d_weight": nd.ones((1, 1)), "arg:d_beta": nd.ones(1)})
    layer = nn.Dense(1, prefix="d_")
    with pytest.raises(AssertionError, match=r"(?s)missing.*d_bias.*extra.*d_beta"):
        layer.load_parameters(tmp_path / "flat")
    assert layer.weight._data is None


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: nn.Dense(1, prefix=1), "bad prefix"),
        (lambda: nn.Dense(1, params=nn.Dense(1)), "bad params"),
        (lambda: gluon.Constant("c"), "one value"),
    ],
    ids=["prefix", "params", "constant"],
)
def test_bad_arguments(mistake, message):
    with pytest.raises(TypeError, match=message):
        mistake()


def test_symbol_block_is_in_nn_too():
    assert nn.SymbolBlock is gluon.SymbolBlock


# The rows of the table of conflicts that ``tests/parity/cases/dialects.py`` cannot ask MXNet.


def test_the_dialect_sets_the_np_flags(dialect):
    assert (mx.util.is_np_shape(), mx.util.is_np_array()) == (dialect == "2.0",) * 2


def test_what_hybridized_code_sees(dialect):
    seen = []

    class Old(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            seen.append((F, isinstance(x, mx.sym.Symbol), x.shape))
            return x

    class New(gluon.HybridBlock):
        def forward(self, x):
            seen.append((type(x), x.shape))
            return x

    for block in Old(), New():
        block.hybridize()
        block(block(np.ones(2)))
    assert seen == [(mx.sym, True, (2,)), *[(np.ndarray, (2,))] * (2 if dialect == "1.9" else 1)]


def test_save_parameters_writes_v2_records(dialect, tmp_path):
    ready(nn.Dense(1), nd.ones((1, 1))).save_parameters(tmp_path / "net")
    assert (tmp_path / "net").read_bytes()[24:28] == (0xF993FAC9).to_bytes(4, "little")


def test_export(dialect, tmp_path):
    x = nd.ones((1, 1))
    layer = ready(nn.Dense(1, prefix="d_"), x)
    layer.hybridize()
    layer(x)
    result = layer.export(str(tmp_path / "net"))
    files = str(tmp_path / "net-symbol.json"), str(tmp_path / "net-0000.params")
    keys = {"arg:d_weight", "arg:d_bias"} if dialect == "1.9" else {"arg:weight", "arg:bias"}
    assert result == (None if dialect == "1.9" else files)
    assert set(nd.load(files[1])) == keys
    assert (tmp_path / "net-0000.params").read_bytes().startswith(b"PK") == (dialect == "2.0")
