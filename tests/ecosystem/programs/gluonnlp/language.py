"""Run GluonNLP from MXNet's weights: ``language.py save|load CHECK...``."""

import functools
import sys

import _models
import gluonnlp as nlp
import mxnet as mx
import numpy as np
import report
from _models import BATCH, LENGTHS, VOCABULARY, WORDS
from mxnet import autograd, gluon, nd

END = 3


def prepared(build):
    """A model with the weights that MXNet drew for it, and its inputs."""
    path = f"{build.__name__}.params"
    if mode == "save":
        net, inputs = build()
        net.initialize()
        net(*inputs)
        for parameter in net.collect_params().values():
            if parameter.grad_req != "null":  # so that no bias is 0 and no scale 1
                parameter.set_data(nd.random.normal(0, 0.3, parameter.shape))
        net.save_parameters(path)
    np.random.seed(0)
    net, inputs = build()
    net.load_parameters(path)
    return net, inputs


def leaves(nest):
    return [x for part in nest for x in leaves(part)] if isinstance(nest, list | tuple) else [nest]


def learnt(net):
    return [p for p in net.collect_params().values() if p.grad_req != "null"]


def joined(arrays):
    return np.concatenate([x.asnumpy().ravel() for x in arrays])


def outputs_and_gradients(build):
    """Without dropout, first imperatively and then hybridized."""
    net, inputs = prepared(build)
    results = []
    for hybridized in (False, True):
        net.hybridize(hybridized)
        with autograd.record(train_mode=False):
            outputs = net(*inputs)
            loss = sum(x.sin().sum() for x in leaves(outputs))
        loss.backward(train_mode=False)
        results.append([outputs, joined(p.grad() for p in learnt(net))])
    return results


def bertadam():
    """The losses of three steps of masked-word training, and how far the weights move."""
    net, inputs = prepared(_models.bert)
    net.hybridize(static_alloc=True)
    labels, cross_entropy = _models.tokens(BATCH, 2), gluon.loss.SoftmaxCELoss()
    for parameter in net.collect_params(".*beta|.*gamma|.*bias").values():
        parameter.wd_mult = 0
    options = {"learning_rate": 0.01, "wd": 0.1, "epsilon": 1e-4}
    trainer = gluon.Trainer(net.collect_params(), "bertadam", options, update_on_kvstore=False)
    before, losses = joined(p.data() for p in learnt(net)), []
    for _ in range(3):
        with autograd.record(train_mode=False):
            _, _, follows, words = net(*inputs)
            loss = (cross_entropy(words, labels) + cross_entropy(follows, LENGTHS > 3)).mean()
        loss.backward(train_mode=False)
        trainer.allreduce_grads()
        nlp.utils.clip_grad_global_norm(learnt(net), 1)
        trainer.update(1)
        losses.append(loss)
    return [losses, joined(p.data() for p in learnt(net)) - before]


def exported():
    """The outputs of BERT as this side exports it, and as MXNet did, for a smaller batch."""
    net, inputs = prepared(_models.bert)
    net.hybridize()
    net(*inputs)
    net.export(f"bert-{mode}")
    names = [f"data{i}" for i in range(len(inputs))]
    paths = [(f"bert-{x}-symbol.json", names, f"bert-{x}-0000.params") for x in (mode, "save")]
    return [gluon.SymbolBlock.imports(*path)(*(x[:2] for x in inputs)) for path in paths]


def weight_drop():
    """To a tenth: the share of recurrent weights that a step drops, and that two steps both drop."""
    net, inputs = prepared(_models.awd_lstm)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01})
    weight, shares = net.encoder[0].l0_h2h_weight, []
    for hybridized in (False, True):
        net.hybridize(hybridized)
        dropped = []
        for _ in range(2):
            with autograd.record():
                loss = net(*inputs)[0].square().mean()
            loss.backward()
            dropped.append(weight.grad().asnumpy() == 0)
            trainer.step(1)
        shares += [dropped[0].mean(), (dropped[0] & dropped[1]).mean()]
    return np.round(shares, 1)


def beam_search():
    net, inputs = prepared(_models.next_word)
    return nlp.model.BeamSearchSampler(3, net, END, max_length=5)(*inputs)


def hybrid_beam_search():
    net, inputs = prepared(_models.next_word)
    sampler = nlp.model.HybridBeamSearchSampler(BATCH, 3, net, END, max_length=5, vocab_size=WORDS)
    imperative = sampler(*inputs)
    sampler.hybridize(mode == "load")  # MXNet cannot infer this graph's types
    return [imperative, sampler(*inputs)]


def greedy_sampling():
    net, inputs = prepared(_models.next_word)
    words, scores, lengths = nlp.model.SequenceSampler(2, net, END, max_length=5, top_k=1)(*inputs)
    return [words, scores.exp(), lengths]  # the scores themselves are 0 but for rounding


def translation():
    net, (source, *_) = prepared(_models.transformer)
    net.hybridize()
    encoded, _ = net.encode(source, valid_length=LENGTHS)

    def step(words, states):
        scores, states, _ = net.decode_step(words, states)
        return scores.log_softmax(), states

    search = nlp.model.BeamSearchSampler(2, step, END, max_length=3)
    return search(nd.full(BATCH, 2), net.decoder.init_state_from_encoder(encoded, LENGTHS))


def bucketed_batches():
    lines = [" ".join(f"w{i}" for i in range(n % 7 + 1)) for n in range(12)]
    pairs = gluon.data.SimpleDataset(lines).transform(lambda x: (VOCABULARY[x.split()], len(x)))
    buckets = nlp.data.FixedBucketSampler([len(words) for words, _ in pairs], 4, num_buckets=2)
    batchify = nlp.data.batchify
    join = batchify.Tuple(batchify.Pad(pad_val=1, ret_length=True), batchify.Stack("float32"))
    loaders = [gluon.data.DataLoader, nlp.data.ShardedDataLoader]
    return [
        list(loader(pairs, batch_sampler=buckets, batchify_fn=join, num_workers=workers))
        for loader in loaders
        for workers in (0, 1)
    ]


CHECKS = {
    **{name: functools.partial(outputs_and_gradients, x) for name, x in _models.MODELS.items()},
    "BERT, steps of bertadam": bertadam,
    "BERT, exported": exported,
    "AWD-LSTM, weight drop": weight_drop,
    "beam search": beam_search,
    "beam search in a graph": hybrid_beam_search,
    "top-1 sampling": greedy_sampling,
    "Transformer, beam search": translation,
    "bucketed batches": bucketed_batches,
}

if __name__ == "__main__":
    mode, *names = sys.argv[1:]
    for name in names:
        mx.random.seed(0)
        with report.case(name):
            report.value(name, CHECKS[name]())
