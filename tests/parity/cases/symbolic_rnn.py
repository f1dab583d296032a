"""Recurrent networks on Symbols: all of ``mx.rnn``, and what Gluon's cells share with it."""

import contextlib
import io
import random
import tempfile
import warnings
import zlib

import mxnet as mx
import numpy as onp
from mxnet import gluon, nd, sym

from tests.parity.kit import Cases

rnn = getattr(mx, "rnn", None)  # 2.0 has none, and loads these cases too
cases = Cases(frontend="nd", dialects=("1.9",), hybrid=False, tolerance=1e-4)
STEPS, SAMPLES, FEATURES = 3, 2, 4
MAPS = (SAMPLES, 2, 4, 4)


def script(name):
    """A case whose generated names start afresh, and which prints nothing."""

    def add(function):
        def run(hybridize):
            quiet = warnings.catch_warnings(action="ignore")
            with mx.name.NameManager(), quiet, contextlib.redirect_stdout(io.StringIO()):
                return function()

        cases.script(name, run)

    return add


def drawn(name, shape):
    return nd.array(onp.random.RandomState(zlib.crc32(name.encode())).uniform(-0.5, 0.5, shape))


def arguments_of(symbol, **shapes):
    found = zip(symbol.list_arguments(), symbol.infer_shape(**shapes)[0], strict=True)
    return {name: drawn(name, shape) for name, shape in found}


def stack(*cells):
    stacked = rnn.SequentialRNNCell()
    for cell in cells:
        stacked.add(cell)
    return stacked


def flat(nest):
    return [x for part in nest for x in flat(part)] if isinstance(nest, list | tuple) else [nest]


CELLS = {
    "plain": lambda: rnn.RNNCell(3, "relu"),
    "lstm": lambda: rnn.LSTMCell(3, forget_bias=2),
    "gru": lambda: rnn.GRUCell(3),
    "stack": lambda: stack(
        rnn.LSTMCell(4, "a_"), rnn.DropoutCell(0), rnn.ResidualCell(rnn.GRUCell(4, "b_"))
    ),
    "bidirectional": lambda: rnn.BidirectionalCell(rnn.GRUCell(3, "l_"), rnn.LSTMCell(2, "r_")),
    "residual of bidirectional": lambda: rnn.ResidualCell(
        rnn.BidirectionalCell(rnn.RNNCell(2, prefix="l_"), rnn.FusedRNNCell(2, mode="gru"))
    ),
    "fused lstm": lambda: rnn.FusedRNNCell(3, 2, bidirectional=True, get_next_state=True),
    "fused gru": lambda: rnn.FusedRNNCell(3, 2, "gru"),
    "fused relu": lambda: rnn.FusedRNNCell(3, 1, "rnn_relu", get_next_state=True),
    "unfused": lambda: rnn.FusedRNNCell(3, 2, "rnn_tanh", True).unfuse(),
}
CONVOLUTIONAL = {
    "convolutional": lambda: rnn.ConvRNNCell(MAPS, 2, i2h_stride=(2, 2)),
    "convolutional lstm": lambda: rnn.ConvLSTMCell(MAPS, 2, h2h_dilate=(2, 2), activation="tanh"),
    "convolutional gru": lambda: rnn.ConvGRUCell(MAPS, 2, i2h_kernel=(2, 2), i2h_pad=(0, 0)),
}
RANDOM = {
    "zoneout": lambda: rnn.ZoneoutCell(rnn.LSTMCell(3), 0.5, 0.25),
    "dropout": lambda: stack(rnn.DropoutCell(0.5), rnn.FusedRNNCell(3, 2, dropout=0.5).unfuse()),
}


def unrolled(make, shape):
    """Every output and gradient, with the first states left to inference."""
    net = sym.Group(flat(make().unroll(STEPS, sym.var("data"), merge_outputs=True)))
    arguments = arguments_of(net, data=shape)
    grads = {name: nd.zeros_like(x) for name, x in arguments.items()}
    executor = net.bind(mx.cpu(), arguments, grads)
    outputs = executor.forward(True)
    executor.backward([drawn(str(i), x.shape) for i, x in enumerate(outputs)])
    return outputs, grads


for _name, _make in CELLS.items():
    script(_name)(lambda make=_make: unrolled(make, (SAMPLES, STEPS, FEATURES)))
for _name, _make in CONVOLUTIONAL.items():
    script(_name)(lambda make=_make: unrolled(make, (SAMPLES, STEPS, *MAPS[1:])))


@script("zoneout and dropout do nothing outside training")
def _():
    nets = [make().unroll(STEPS, sym.var("x"), merge_outputs=True)[0] for make in RANDOM.values()]
    return [net.eval(**arguments_of(net, x=(SAMPLES, STEPS, FEATURES))) for net in nets]


@script("names")
def _():
    found = {}
    steps = [sym.var(f"x{i}") for i in range(STEPS)]
    for name, make in {**CELLS, **CONVOLUTIONAL, **RANDOM}.items():
        cell = make()
        found[name] = [repr((cell.state_info, sorted(cell.params._params)))]
        for inputs, layout, merge in [
            (steps, "NTC", None),
            (steps, "TNC", True),
            (sym.var("x"), "TNC", None),
            (sym.var("x"), "NTC", False),
        ]:
            with mx.name.NameManager():
                outputs, states = make().unroll(STEPS, inputs, None, layout, merge)
            net = sym.Group(flat([outputs, states]))
            initializers = {k: x["__init__"] for k, x in net.attr_dict().items() if "__init__" in x}
            listed = type(outputs).__name__, len(states), net.list_arguments(), net.list_outputs()
            found[name].append(repr((*listed, sorted(initializers))))
    return found


@script("states that are variables, and shared weights")
def _():
    first = rnn.LSTMCell(3, "a_")
    second = rnn.LSTMCell(3, "b_", params=first.params)
    _, states = first(sym.var("x"), first.begin_state(func=sym.var))
    net, _ = second(sym.var("y"), states)
    found = net.infer_shape(x=(SAMPLES, FEATURES), y=(0, FEATURES))
    return repr((net.list_arguments(), found)), net.eval(**arguments_of(net, x=(2, 4), y=(2, 4)))


@script("packing")
def _():
    found = {}
    for name, make in CELLS.items():
        cell = make()
        net, _ = cell.unroll(1, sym.var("data"), merge_outputs=True)
        unpacked = cell.unpack_weights(arguments_of(net, data=(SAMPLES, 1, FEATURES)))
        found[name] = dict(sorted(unpacked.items())), cell.pack_weights(unpacked)
    return found


@script("a fused cell's checkpoint serves its unfused twin")
def _():
    fused = rnn.FusedRNNCell(3, 2, "lstm", bidirectional=True)
    twin = fused.unfuse()
    net, other = (x.unroll(STEPS, sym.var("data"), merge_outputs=True)[0] for x in (fused, twin))
    arguments = arguments_of(net, data=(SAMPLES, STEPS, FEATURES))
    with tempfile.TemporaryDirectory() as folder:
        save = rnn.do_rnn_checkpoint([fused], f"{folder}/run", period=2)
        save(1, net, arguments, {})
        saved, loaded, _ = rnn.load_rnn_checkpoint(twin, f"{folder}/run", 2)
    return saved.eval(**arguments), other.eval(**loaded), sorted(loaded)


@script("first values")
def _():
    cell = stack(rnn.FusedRNNCell(2, 2, forget_bias=3), rnn.LSTMCell(2, "top_", forget_bias=2))
    net, _ = cell.unroll(1, sym.var("data"), merge_outputs=True)
    module = mx.mod.Module(net, label_names=None)
    module.bind([("data", (1, 1, 2))])
    module.init_params(mx.init.Constant(0.5))
    return module.get_params()[0]


@script("encode_sentences")
def _():
    text = [["a", "b", "\n"], [], ["c", "a"]]
    return [
        repr(rnn.encode_sentences(text)),
        repr(rnn.encode_sentences(text, invalid_label=1, invalid_key="b")),
        repr(rnn.encode_sentences(text, invalid_label=0, start_label=5)),
        repr(rnn.encode_sentences(text[2:], {"a": 3}, unknown_token="?")),
    ]


def sentences(count, longest):
    """Each counts up from its first word, so the next word can be learnt."""
    draw = onp.random.RandomState(0).randint
    starts = [(draw(7), draw(2, longest + 1)) for _ in range(count)]
    return [[1 + (first + i) % 7 for i in range(length)] for first, length in starts]


def batches_of(*args, **kwargs):
    random.seed(0)
    onp.random.seed(0)
    return rnn.BucketSentenceIter(*args, **kwargs)


@script("BucketSentenceIter")
def _():
    found = []
    for options in {}, {"buckets": [5, 1, 3], "layout": "TN", "dtype": "int32", "invalid_label": 0}:
        batches = batches_of(sentences(14, 6), 3, **options)
        found.append(repr((batches.buckets, batches.default_bucket_key, batches.provide_label)))
        for _ in range(2):
            found += [(x.data, x.label, x.bucket_key, x.pad, repr(x.provide_data)) for x in batches]
            batches.reset()
    return found


def language_model(cell):
    def sym_gen(length):
        words = sym.Embedding(sym.var("data"), input_dim=8, output_dim=4, name="embed")
        outputs, _ = cell.unroll(length, words, merge_outputs=True)
        scores = sym.FullyConnected(outputs.reshape((-1, 6)), num_hidden=8, name="scores")
        labels = sym.var("softmax_label").reshape((-1,))
        return sym.SoftmaxOutput(scores, labels, name="softmax"), ["data"], ["softmax_label"]

    batches, seen = batches_of(sentences(24, 4), 4, [2, 4], invalid_label=0), []
    module = mx.mod.BucketingModule(sym_gen, batches.default_bucket_key)
    first = arguments_of(sym_gen(4)[0], data=(4, 4), softmax_label=(4, 4))
    module.fit(
        batches,
        eval_metric=mx.metric.Perplexity(0),
        optimizer="adam",
        optimizer_params={"learning_rate": 0.05},
        arg_params={name: x for name, x in first.items() if name not in ("data", "softmax_label")},
        aux_params={},
        batch_end_callback=lambda step: seen.append(step.eval_metric.get()[1]),
        num_epoch=2,
    )
    return onp.array(seen), module.get_params()[0]


script("language model/unrolled")(
    lambda: language_model(stack(rnn.LSTMCell(6, "l0_"), rnn.LSTMCell(6, "l1_")))
)
script("language model/fused")(lambda: language_model(rnn.FusedRNNCell(6, 2)))


@script("dynamic_unroll")
def _():
    found = []
    for layout, lengths in ("TNC", None), ("TNC", sym.var("lengths")), ("NTC", sym.var("lengths")):
        cell, first = gluon.rnn.LSTMCell(3, prefix="cell_"), [sym.var("h"), sym.var("c")]
        unroll = gluon.contrib.rnn.rnn_cell.dynamic_unroll
        net = sym.Group(flat(unroll(cell, sym.var("x"), first, 0.5, 0.5, layout, lengths)))
        shape = (4, 2, 5) if layout == "TNC" else (2, 4, 5)
        arguments = arguments_of(net, x=shape, h=(2, 3), c=(2, 3))
        if lengths is not None:
            arguments["lengths"][:] = [4, 2]
        found.append((repr(list(arguments)), net.eval(**arguments)))
    return found


@script("a Gluon layer's unfused twin")
def _():
    found, x = [], drawn("x", (STEPS, SAMPLES, FEATURES))
    for layer in [
        gluon.rnn.LSTM(3, 2, dropout=0.5, bidirectional=True, input_size=FEATURES),
        gluon.rnn.GRU(3, input_size=FEATURES),
        gluon.rnn.RNN(3, 2, "relu", input_size=FEATURES),
    ]:
        layer.initialize()
        twin = layer._unfuse()
        for name, parameter in layer.collect_params().items():
            parameter.set_data(drawn(name, parameter.shape))
        outputs, _ = twin.unroll(STEPS, x, layout="TNC", merge_outputs=True)
        found.append((repr(twin), repr(list(twin.collect_params())), outputs, layer(x)))
    return found


@script("prefix and params by position")
def _():
    inits, windows = (None, None, "zeros", "zeros"), (3, 3, (0,), (1,), (1,))
    norm = 1e-5, True, True, "zeros", "ones"
    shared = gluon.rnn.GRUCell(2, *inits, 3, "shared_")
    blocks = [
        gluon.rnn.GRUCell(2, *inits, 3, "a_", shared.params),
        gluon.rnn.LSTMCell(2, *inits, 3, "b_", None, "relu"),
        gluon.rnn.RNNCell(2, "relu", *inits, 3, "c_"),
        gluon.contrib.rnn.LSTMPCell(2, 1, None, *inits, 3, "d_"),
        gluon.contrib.rnn.Conv1DGRUCell((1, 5), 2, *windows, *inits, "NCW", "tanh", "e_"),
        gluon.nn.LayerNorm(-1, *norm, 3, "f_"),
        gluon.nn.GroupNorm(1, *norm, "g_"),
    ]
    return [repr((x.prefix, list(x.params))) for x in blocks], blocks[1]._activation


X = sym.var("x")
for _name, _mistake in {
    "wrong number of steps": lambda: rnn.GRUCell(2).unroll(2, [X]),
    "a step of a fused cell": lambda: rnn.FusedRNNCell(2)(X, []),
    "a step of a bidirectional cell": lambda: CELLS["bidirectional"]()(X, []),
    "zoneout of a fused cell": lambda: rnn.ZoneoutCell(rnn.FusedRNNCell(2)),
    "states of a modified cell": lambda: rnn.ResidualCell(rnn.GRUCell(2)).base_cell.begin_state(),
    "an even kernel": lambda: rnn.ConvRNNCell(MAPS, 2, h2h_kernel=(2, 2)),
    "an unknown word": lambda: rnn.encode_sentences([["b"]], {"a": 0}),
    "an unknown layout": lambda: rnn.BucketSentenceIter([[1]], 1, layout="TCN"),
}.items():
    cases.error(_name, _mistake)
