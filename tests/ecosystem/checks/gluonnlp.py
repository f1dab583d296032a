"""GluonNLP 0.10.0.

Small models load weights that MXNet saved. Their outputs and gradients, hybridized and not, agree with
its own within 1e-3 of the largest; so do three steps of `bertadam`, BERT as either side exports it,
the searches and the loaders' batches. Weight drop must drop the same share of weights, anew at
each step.
"""

from tests.ecosystem.frame import agreement

CHECKS = [
    *("BERT", "BERT, steps of bertadam", "BERT, exported", "RoBERTa classifier"),
    *("AWD-LSTM", "AWD-LSTM, weight drop"),
    *("GRU language model", "BigRNN", "BigRNN, importance-sampled", "ELMo", "masked BiLM"),
    *(
        "MLP attention",
        "fastText",
        "smoothed, masked loss",
        "Transformer",
        "Transformer, beam search",
    ),
    *("beam search", "beam search in a graph", "top-1 sampling", "bucketed batches"),
]


def check(bench):
    if names := list(filter(bench.wants, CHECKS)):
        theirs = bench.mxnet("language.py", "save", *names)
        ours = bench.gluonish("language.py", "load", *names)
        for name in names:
            yield agreement(name, theirs, ours)
