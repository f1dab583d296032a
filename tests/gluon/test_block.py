import collections
import copy
import pickle

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish._core.engine.queue import engine
from gluonish.gluon import nn


class Model(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.features = nn.HybridSequential()
        self.features.add(nn.Dense(4), nn.BatchNorm(), nn.Activation("relu"), nn.Dropout(0.5))
        self.output = nn.Dense(2)

    def forward(self, x):
        return self.output(self.features(x))


class Function(gluon.HybridBlock):
    """A hybridized block around a function, which records each time that runs."""

    def __init__(self, function):
        super().__init__()
        self.function, self.runs = function, []
        self.hybridize()

    def forward(self, *args, **kwargs):
        self.runs.append(len(args))
        return self.function(*args, **kwargs)


def batch(rows=6, columns=3):
    return np.array(onp.random.default_rng(rows).normal(size=(rows, columns)))


def model(hybridize=True):
    mx.random.seed(1)
    net = Model()
    net.initialize()
    net(batch())
    net.hybridize(hybridize)
    return net


def values(net):
    return {name: p.data().asnumpy() for name, p in net.collect_params().items()}


def trained(net, steps=3):
    """Each step's outputs, and then every parameter and gradient."""
    mx.random.seed(2)
    seen = []
    for _ in range(steps):
        with autograd.record():
            y = net(batch())
        y.backward()
        seen.append(y.asnumpy())
    grads = [p.grad().asnumpy() for p in net.collect_params().values() if p.grad_req != "null"]
    return [*seen, *values(net).values(), *grads]


def assert_all_close(got, expected):
    for a, b in zip(got, expected, strict=True):
        onp.testing.assert_allclose(a, b, atol=1e-5)


@pytest.fixture(params=[False, True], ids=["imperative", "hybridized"])
def hybridize(request):
    return request.param


def test_hybridizing_changes_neither_the_draws_nor_the_statistics():
    expected = trained(model(False))
    assert not onp.allclose(expected[0], expected[1])
    assert_all_close(trained(model(True)), expected)


def test_statistics_move_once_in_each_training_forward(hybridize):
    net, x = nn.BatchNorm(), batch()
    net.initialize()
    net.hybridize(hybridize)
    with autograd.train_mode():
        net(x), net(x)
    net(x)
    expected = (1 - 0.9**2) * x.asnumpy().mean(0)
    onp.testing.assert_allclose(net.running_mean.data().asnumpy(), expected, atol=1e-6)


def test_python_runs_once_for_each_shape_mode_and_plain_argument():
    net = Function(lambda x, scale=1: x * scale * (2 if len(x) > 1 else 3) + autograd.is_training())
    for _ in range(2):
        assert net(np.ones(1)).tolist() == [3]
        assert net(np.ones(2)).tolist() == [2, 2]
        assert net(np.ones(2), scale=5).tolist() == [10, 10]
        with autograd.train_mode():
            assert net(np.ones(1)).tolist() == [4]
    assert len(net.runs) == 4


def test_nests_go_in_and_come_out():
    Pair = collections.namedtuple("Pair", "left right")

    def function(x, nest, *, extra):
        return {"z": [x + nest["a"][0], None], "a": Pair(extra * nest["a"][2], "text"), "x": (x, x)}

    net, one = Function(function), np.ones(())
    for value in (1, 2):
        result = net(one * value, {"a": (one, None, 3)}, extra=one)
        assert list(result) == ["z", "a", "x"]
        assert result == {"z": [value + 1, None], "a": Pair(3, "text"), "x": (value, value)}
        assert type(result["a"]) is Pair
    assert len(net.runs) == 1


def test_arrays_from_outside_are_read_and_written_at_each_replay():
    offset, calls = np.zeros(2), np.zeros(())

    def function(x):
        calls[...] = calls + 1
        local = np.array([1, 2])
        local += x
        x *= 2
        return local + offset[:]

    net, x = Function(function), np.ones(2)
    assert net(x).tolist() == [2, 3]
    offset[:] = 10
    assert net(x).tolist() == [13, 14]
    assert (len(net.runs), calls.item(), x.tolist()) == (1, 2, [4, 4])


def test_pause_and_detach_stop_gradients_inside_a_trace():
    def function(x):
        with autograd.pause():
            constant = x * 3
        return x * constant + x.detach() * x

    net, x = Function(function), np.array([2.0])
    x.attach_grad()
    for read_early in (False, True):
        with autograd.record():
            y = net(x)
        if read_early:
            y.wait_to_read()
        y.backward()
        assert x.grad.item() == 6 + 2


def replace_child(net):
    net.output = nn.Dense(2, in_units=4)
    net.output.initialize(mx.init.One())


@pytest.mark.parametrize(
    "edit",
    [
        replace_child,
        lambda net: net.features.add(nn.Activation("sigmoid")),
        lambda net: net.initialize(mx.init.Constant(0.3), force_reinit=True),
        lambda net: net.output.weight.set_data(np.ones((2, 4))),
        lambda net: net.features.setattr("grad_req", "null"),
        lambda net: net.setattr("grad_req", "add"),
        lambda net: net.output.share_parameters(model().output.collect_params()),
    ],
)
def test_a_hybridized_block_notices_edits(edit):
    def run(hybridize):
        net = model(hybridize)
        trained(net, 1)
        edit(net)
        return trained(net, 2)

    assert_all_close(run(True), run(False))


def test_a_hybridized_block_notices_a_cast_and_a_move():
    net = model()
    expected = net(batch()).asnumpy()
    net.cast("float64")
    net.reset_device(mx.cpu(1))
    y = net(batch().astype("float64").to_device(mx.cpu(1)))
    assert (y.dtype, y.device) == ("float64", mx.cpu(1))
    onp.testing.assert_allclose(y.asnumpy(), expected, atol=1e-6)


def test_building_another_network_traces_nothing_again(counted):
    net = model()
    net(batch())
    model()
    counted("traces")
    net(batch())
    assert counted("traces") == 0


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_clone_of_a_hybridized_block_trains_on_its_own(clone):
    net = model()
    trained(net, 1)
    twin, before = clone(net), values(net)
    results = trained(twin)
    assert_all_close(values(net).values(), before.values())
    assert_all_close(results, trained(net))


@pytest.mark.parametrize("inside_a_trace", [False, True])
def test_checkpointed_activations_give_the_same_training(inside_a_trace):
    net = model(inside_a_trace)
    net.features.checkpoint_activations()
    assert_all_close(trained(net), trained(model(False)))


def test_checkpointing_keeps_only_the_inputs_for_the_backward_pass(tier):
    def kept_bytes(checkpointed):
        net = nn.HybridSequential()
        net.add(*(nn.Dense(32, "tanh") for _ in range(6)))
        net.initialize()
        net.hybridize()
        net.checkpoint_activations(checkpointed)
        with autograd.record():
            y = net(batch(256, 32))
        y.wait_to_read()
        saved = y._value.node.saved
        kept = getattr(saved[0].data, "contents", saved[0].data) if saved else ()
        return sum(x.nbytes for x in kept if x is not None)

    assert not engine.naive
    assert kept_bytes(False) >= 5 * 256 * 32 * 4
    assert kept_bytes(True) == 0


def test_hooks_run_in_order_until_detached():
    net, seen = model(False), []
    with net.output.register_forward_pre_hook(lambda block, args: seen.append(args[0].shape)):
        handle = net.register_forward_hook(lambda block, args, y: seen.append(y.shape))
        net(batch())
    handle.detach()
    net(batch())
    assert seen == [(6, 4), (6, 2)]


def test_select_apply_and_zero_grad():
    net, visited = model(False), []
    assert list(net.collect_params(r"features\.1\.run|.*\.bias")) == [
        "features.0.bias",
        "features.1.running_mean",
        "features.1.running_var",
        "output.bias",
    ]
    assert net.apply(visited.append) is net
    assert visited == [*net.features, net.features, net.output, net]
    trained(net, 1)
    net.zero_grad()
    assert not net.output.weight.grad().asnumpy().any()


def test_a_custom_layer_infers_its_shapes_and_keeps_a_constant(hybridize):
    class Scale(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.scale = gluon.Parameter(
                "scale", shape=(-1,), init="ones", allow_deferred_init=True
            )
            self.shift = gluon.Constant([5])

        def infer_shape(self, x):
            self.scale.shape = x.shape[-1:]

        def forward(self, x):
            return x * self.scale.data() + self.shift.data()

    net = Scale()
    net.initialize(mx.init.Zero())
    net.hybridize(hybridize)
    with pytest.raises(gluon.parameter.DeferredInitializationError):
        net.scale.data()
    with autograd.record():
        y = net(np.ones((2, 3)))
    y.backward()
    assert (y.tolist(), net.scale.grad().tolist()) == ([[6] * 3] * 2, [2] * 3)
    assert net.shift.grad_req == "null"


def test_parameters_have_a_copy_on_each_device():
    parameter = gluon.Parameter(shape=(2,))
    parameter.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    parameter.set_data(onp.array([1, 2]))
    assert [(x.device, x.tolist()) for x in parameter.list_data()] == [
        (mx.cpu(i), [1, 2]) for i in (0, 1)
    ]
    with mx.cpu(1):
        assert parameter.grad().device == mx.cpu(1)
    with pytest.raises(RuntimeError, match=r"not on cpu\(2\)"):
        parameter.data(mx.cpu(2))


def test_a_wrong_shape_names_the_block_and_the_fix(hybridize):
    net = model(hybridize)
    with pytest.raises(mx.MXNetError, match=r"(?s)^Model.features.0 \(Dense\).*expected: 3.*fix:"):
        net(batch(columns=5))


def test_an_uninitialized_parameter_names_the_block_and_the_fix(hybridize):
    net = model(hybridize)
    net.output = nn.Dense(2)
    with pytest.raises(
        RuntimeError, match=r"(?s)^Model.output \(Dense\).*not been init.*initialize\(\)"
    ):
        net(batch())


@pytest.mark.parametrize("read", [bool, float, lambda x: x.asnumpy(), lambda x: x.item()])
def test_a_value_read_while_tracing_names_the_block_and_the_fix(read):
    net = nn.HybridSequential()
    net.add(nn.Identity(), Function(read))
    net.hybridize()
    with pytest.raises(
        mx.MXNetError, match=r"(?s)^HybridSequential.1 \(Function\).*traced.*np.where"
    ):
        net(np.ones(1))
    net.hybridize(False)
    assert net(np.ones(1)) == 1


def test_what_follows_from_constants_can_be_read_in_a_trace_and_kept():
    kept = {}

    def function(x):
        mask = kept.setdefault("mask", np.ones(2) * np.array([0, 2]))
        return x * mask + int(np.prod(np.array(x.shape)))

    net = Function(function)
    assert net(np.ones(2)).tolist() == [2, 4]
    assert net(np.ones((2, 2))).tolist() == [[4, 6]] * 2
    assert kept["mask"].tolist() == [0, 2]


def test_infer_shape_settles_the_children_without_running_anything():
    net = Model()
    net.initialize()
    net.infer_shape(batch())
    assert [net.features[0].weight.data().shape, net.output.weight.shape] == [(4, 3), (2, 4)]


def test_a_missing_device_names_the_parameter_and_the_fix():
    with pytest.raises(mx.MXNetError, match=r"(?s)^Model.features.0.weight: .*no device gpu.*fix:"):
        Model().initialize(device=mx.gpu(mx.num_gpus()))


def test_an_array_left_behind_by_a_trace_says_so():
    left = []
    Function(lambda x: left.append(x * 2) or x)(np.ones(1))
    with pytest.raises(mx.MXNetError, match="never had a value"):
        left[0].asnumpy()


def test_blocks_hidden_in_a_list_draw_a_warning():
    net = Model()
    net.heads = [net.output, {"hidden": nn.Dense(1)}]
    with pytest.warns(UserWarning, match=r"Model.heads holds blocks in a plain list"):
        net.initialize()


def test_forgetting_the_base_initializer_is_named():
    class Forgetful(gluon.Block):
        def __init__(self):
            self.layer = nn.Dense(1)

    with pytest.raises(mx.MXNetError, match=r"super\(\).__init__\(\)"):
        Forgetful()
