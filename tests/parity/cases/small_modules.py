"""MXNet's oldest interfaces, and the helpers in its small modules."""

import importlib

import mxnet as mx
import numpy as onp
from mxnet import nd, sym

from tests.parity.kit import BOTH, Cases, normal

cases = Cases(frontend="nd", dialects=BOTH, hybrid=False)
OLD, NEW = ("1.9",), ("2.0",)


def case(dialects, *inputs, **options):
    def add(function):
        def run(hybridize, *arrays):
            with mx.name.NameManager():
                return function(*arrays)

        cases.script(
            function.__name__.replace("_", " "), run, *inputs, dialects=dialects, **options
        )

    return add


def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except (AssertionError, NotImplementedError, TypeError, ValueError) as error:
        return next(
            x.__name__
            for x in type(error).__mro__
            if x.__module__ == "builtins" and x is not RuntimeError
        )


@case(OLD, normal(2, 3), normal(2, 3))
def first_autograd(a, b):
    old = importlib.import_module("mxnet.contrib.autograd")

    def f(x, y):
        return x * x * y

    results = [old.grad_and_loss(f)(a, b), old.grad(f, 1)(a, b), old.grad(f, [1, 0])(a, b)]
    old.mark_variables([a], [gradient := nd.zeros_like(a)])
    with old.train_section():
        y, modes = a * 3, [mx.autograd.is_training(), mx.autograd.is_recording()]
        with old.test_section():
            modes += mx.autograd.is_training(), mx.autograd.is_recording()
    old.backward([y], [b], retain_graph=True)
    results.append(gradient.copy())
    old.compute_gradient([y])
    return results, gradient, modes, mx.autograd.is_recording(), attempt(old.grad(f), a, 2)


@case(BOTH)
def first_schedulers():
    misc = importlib.import_module("mxnet.misc")
    scheduler = misc.FactorScheduler(2, 0.5)
    scheduler.base_lr = 3
    refused = [attempt(misc.FactorScheduler, *x) for x in [(0,), (1, 1)]]
    return list(map(scheduler, range(6))), refused, attempt(misc.LearningRateScheduler(), 0)


@case(OLD)
def default_context():
    before = mx.Context.default_ctx
    mx.Context.default_ctx = mx.cpu(2)
    try:
        seen = [mx.current_context(), nd.ones(1).context, mx.Context._default_ctx.value]
        with mx.cpu(1):
            seen.append(mx.Context.default_ctx)
    finally:
        mx.Context.default_ctx = before
    return seen, mx.current_context()


@case(OLD)
def scopes_in_force():
    with mx.AttrScope(group="a"):
        return str(mx.AttrScope.current.get({"x": "y"}) == {"group": "a", "x": "y"})


@case(BOTH)
def errors_of_base():
    made = (
        mx.base.NotImplementedForSymbol(len, "#", 1, "a"),
        mx.base.NotSupportedForSparseNDArray(len, None),
    )
    return list(map(str, made)), mx.base.build_param_doc("aba", ["int"] * 3, ["x", "", "y"])


@case(OLD)
def class_property():
    class Holder(mx.base.with_metaclass(mx.base._MXClassPropertyMetaClass, object)):
        _size = 1

        @mx.base.classproperty
        def size(cls):
            return cls._size

        @size.setter
        def size(cls, value):
            cls._size = value * 2

    before, Holder.size = Holder.size, 4
    return before, Holder.size, Holder().size


@case(BOTH)
def ufunc_options():
    unary = mx.util.wrap_np_unary_func(lambda x, out=None: [x, str(out)])
    binary = mx.util.wrap_np_binary_func(lambda x1, x2, out=None: [x1, x2, str(out)])
    values = {"where": [False], "casting": ["safe", "x"], "order": ["C", 1], "subok": [False]}
    values |= {"dtype": ["float32", onp.int8, "x"], "x": [1]}
    options = [(key, value) for key in values for value in values[key]]
    return (
        [mx.util.np_ufunc_legal_option(*option) for option in options],
        [attempt(unary, 1, **dict([option])) for option in options],
        unary(1, "out", casting="same_kind"),
        binary(1, 2, order="K"),
    )


@case(NEW)
def array_api_keywords():
    def keywords(wrap, **given):
        return str(attempt(wrap(lambda **kwargs: sorted(kwargs.items())), **given))

    numbers = [1, 2**31, 2**63, 0.5, 1e10, 1e-50, True, onp.float16(1)]
    return (
        keywords(mx.util.wrap_data_api_statical_func, ddof=1),
        keywords(mx.util.wrap_data_api_linalg_func, UPLO="U"),
        keywords(mx.util.wrap_data_api_linalg_func, rcond=0.5),
        keywords(mx.util.wrap_sort_functions, kind="stable"),
        keywords(mx.util.wrap_sort_functions, order="a"),
        [onp.dtype(mx.util.dtype_from_number(x)).name for x in numbers],
    )


@case(BOTH, normal(2, 3), normal(2, 3))
def the_test_optimizer(weight, grad):
    optimizer = mx.optimizer.create("test", rescale_grad=0.5, learning_rate=0.1, wd=0.2)
    mx.optimizer.get_updater(optimizer)(0, grad, weight)
    return weight


@case(OLD, normal(2, 3), normal(2, 3))
def update_by_keywords(weight, grad):
    optimizer = mx.optimizer.SGD(learning_rate=0.1)
    optimizer.update(index=0, weight=weight, grad=grad, state=None)
    optimizer.update_multi_precision(0, weight, grad=grad, state=None)
    return weight


@case(BOTH, normal(3), normal(3))
def the_test_store(a, b):
    store, outs = mx.kv.create("teststore"), [nd.zeros(3) for _ in range(3)]
    store.broadcast("a", a, outs[:2])
    store.pushpull("a", [a, b], outs[2])
    store.pushpull("a", [a, b])
    return outs, a, b, store.type, store.rank, store.num_workers, store.is_capable("optimizer")


@case(NEW, normal(4, 3), frontend="np")
def helpers_of_metrics(scores):
    metric = mx.gluon.metric
    by_class = metric.predict_with_threshold(scores, scores[0])
    return metric.predict_with_threshold(scores), by_class, metric.one_hot(mx.np.array([2, 0]), 3)


@case(OLD, normal(1, 4, 17, 17))
def helpers_of_the_zoo(x):
    def zoo(name):
        return importlib.import_module(f"mxnet.gluon.model_zoo.vision.{name}")

    auxiliary = zoo("inception").make_aux(3)
    auxiliary.initialize(mx.init.Zero())
    made = zoo("squeezenet").get_squeezenet("1.1"), zoo("densenet").get_densenet(121)
    return (
        str(zoo("resnet").resnet_spec),
        str(zoo("densenet").densenet_spec),
        [len(net.collect_params().keys()) for net in made],
        auxiliary(x),
        [p.shape for p in auxiliary.collect_params().values()],
    )


@case(OLD, normal(2))
def a_hook_attached_by_hand(x):
    block, handle, seen = mx.gluon.nn.Activation("relu"), mx.gluon.utils.HookHandle(), []
    handle.attach(block._forward_hooks, lambda block, inputs, output: seen.append(output))
    block(x)
    handle.detach()
    block(x)
    return seen


@case(NEW)
def makers_of_dlpack_functions():
    dlpack, data = mx.dlpack, onp.arange(3.0)
    from_numpy = dlpack.ndarray_from_numpy(nd.NDArray, nd.array)
    capsules = dlpack.ndarray_to_dlpack_for_read(), dlpack.ndarray_to_dlpack_for_write()
    opened = [dlpack.ndarray_from_dlpack(nd.NDArray)(make(nd.ones(2))) for make in capsules]
    return opened, from_numpy(data, zero_copy=False), from_numpy(data)


@case(OLD)
def arguments_of_operators():
    known = mx.operator.get_all_registered_operators()
    names = ["Convolution", "_plus_scalar", "_contrib_box_nms", "_linalg_gemm", "_npi_add", "array"]
    described = map(
        mx.operator.get_operator_arguments, ["FullyConnected", "Activation", "slice_axis"]
    )
    return (
        [name in known for name in names],
        [(x.narg, x.names, ["NDArray" in kind for kind in x.types]) for x in described],
    )


@case(OLD)
def shapes_of_outputs():
    doc = importlib.import_module("mxnet.symbol_doc").SymbolDoc
    return doc.get_output_shape(sym.FullyConnected(sym.var("x"), num_hidden=2), x=(5, 3))


def private_helpers_of_cells(x, lengths):
    helpers, cell = mx.gluon.rnn.rnn_cell, mx.gluon.rnn.LSTMCell(2)
    F = [nd] if mx.__version__ < "2" else []
    steps = [x[:, i] for i in range(3)]
    calls = [(3, x, "NTC", merge) for merge in (None, False, True)]
    calls += (None, steps, "NTC", True), (3, steps, "TNC", None)
    calls += (3, x, "TNC", True, "NTC"), (3, x, "TNC", False, "NTC")
    formatted = [helpers._format_sequence(*call) for call in calls]
    mask = helpers._mask_sequence_variable_length
    return (
        [(len(found), found[:2], found[-1]) for found in formatted],
        attempt(helpers._format_sequence, 2, x, "NTC", False),
        [helpers._get_begin_state(cell, *F, given, x, 2) for given in (None, [x])],
        [mask(*F, data, 3, lengths, 1, merge) for data, merge in [(x, False), (steps, True)]],
    )


LENGTHS = onp.array([1, 2], "float32")
case(OLD, normal(2, 3, 4), LENGTHS)(private_helpers_of_cells)
cases.script(
    "private helpers of np cells",
    lambda hybridize, *arrays: private_helpers_of_cells(*arrays),
    normal(2, 3, 4),
    LENGTHS,
    frontend="np",
    dialects=NEW,
)


@case(OLD, normal(2, 3, 4))
def private_helpers_on_symbols(x):
    helpers, cell = mx.gluon.rnn.rnn_cell, mx.gluon.rnn.GRUCell(2)
    steps, axis, F, batch_size = helpers._format_sequence(3, sym.var("x"), "NTC", False)
    merged = helpers._format_sequence(3, steps, "TNC", True)[0]
    (state,) = helpers._get_begin_state(cell, F, None, steps, batch_size)
    output, _ = cell(steps[0], [state])
    shapes = output.infer_shape(x=x.shape)[1]
    infos = helpers._cells_state_info([cell, cell], 5)
    states = helpers._cells_begin_state([cell, cell], batch_size=1)
    return axis, F is sym, batch_size, merged.eval(x=x), shapes, [x["shape"] for x in infos], states


@case(OLD)
def other_private_helpers():
    from mxnet.gluon.model_zoo.vision.resnet import _conv3x3
    from mxnet.gluon.nn.conv_layers import _infer_weight_shape
    from mxnet.ndarray.ndarray import _DTYPE_MX_TO_NP, _GRAD_REQ_MAP, _STORAGE_TYPE_STR_TO_ID

    settings = {"kernel": (3, 3), "num_filter": 4}
    return (
        repr(_conv3x3(4, 2, 3)),
        [_infer_weight_shape("Convolution", (0, n, 0, 0), settings)[1:] for n in (0, 3)],
        [
            (onp.dtype(x).name, nd._DTYPE_NP_TO_MX[x])
            for x in map(_DTYPE_MX_TO_NP.get, range(-1, 8))
        ],
        _GRAD_REQ_MAP,
        _STORAGE_TYPE_STR_TO_ID,
    )
