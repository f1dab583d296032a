"""GluonTS's estimators at small sizes, each with generated series that suit it."""

import gluonts.mx as ts
import numpy as np
import pandas as pd
from gluonts.dataset.common import ListDataset
from gluonts.mx.distribution import NegativeBinomialOutput, PiecewiseLinearOutput

SAMPLES = 1000
SERIES, LENGTH = 3, 60


def daily(targets, **options):
    start = pd.Period("2020-01-06", "D")
    entries = [{"start": start, "target": x, "feat_static_cat": [i]} for i, x in enumerate(targets)]
    return ListDataset(entries, "D", **options)


def weekly_waves():
    days, phases = np.arange(LENGTH), np.arange(SERIES)[:, None]
    noise = np.random.RandomState(0).normal(0, 0.2, (SERIES, LENGTH))
    return 3 + phases + 2 * np.sin(2 * np.pi * days / 7 + phases) + noise


WAVES = daily(weekly_waves())
COUNTS = daily(np.random.RandomState(0).poisson(1.0, (SERIES, LENGTH)))
JOINT = daily([weekly_waves()], one_dim_target=False)

HORIZON = {"prediction_length": 3, "context_length": 4}
DAILY = {"freq": "D", **HORIZON}
SAMPLED = {**DAILY, "num_parallel_samples": SAMPLES}
CELLS = {"num_layers": 1, "num_cells": 8}
LAGS = {"lags_seq": [1, 2, 7]}
KINDS = {"cardinality": [SERIES]}

ESTIMATORS = {
    "DeepAR": (ts.DeepAREstimator, WAVES, {**SAMPLED, **LAGS, "num_cells": 16}),
    "feed-forward": (
        ts.SimpleFeedForwardEstimator,
        WAVES,
        {"prediction_length": 3, "context_length": 7, "num_parallel_samples": SAMPLES},
    ),
    "transformer": (
        ts.TransformerEstimator,
        WAVES,
        {**SAMPLED, **LAGS, "model_dim": 16, "num_heads": 2},
    ),
    "DeepAR for counts": (
        ts.DeepAREstimator,
        COUNTS,
        {**SAMPLED, **LAGS, **CELLS, "cell_type": "gru", "distr_output": NegativeBinomialOutput()},
    ),
    "feed-forward with splines": (
        ts.SimpleFeedForwardEstimator,
        WAVES,
        {**HORIZON, "num_parallel_samples": SAMPLES, "distr_output": PiecewiseLinearOutput(4)},
    ),
    "MQ-CNN": (ts.MQCNNEstimator, WAVES, {**DAILY, "quantiles": [0.1, 0.5, 0.9]}),
    "MQ-RNN": (ts.MQRNNEstimator, WAVES, {**DAILY, "quantiles": [0.1, 0.5, 0.9]}),
    "N-BEATS": (
        ts.NBEATSEstimator,
        WAVES,
        {
            **DAILY,
            "prediction_length": 4,
            "num_stacks": 3,
            "stack_types": ["T", "S", "G"],
            "widths": [8],
            "num_block_layers": [2],
            "expansion_coefficient_lengths": [3],
        },
    ),
    "DeepState": (
        ts.DeepStateEstimator,
        WAVES,
        {
            "freq": "D",
            "prediction_length": 3,
            "past_length": 4,
            "num_parallel_samples": SAMPLES,
            **KINDS,
            **CELLS,
        },
    ),
    "DeepFactor": (ts.DeepFactorEstimator, WAVES, {**SAMPLED, **KINDS, "num_hidden_global": 8}),
    "WaveNet": (
        ts.WaveNetEstimator,
        WAVES,
        {
            "freq": "D",
            "prediction_length": 3,
            "num_bins": 32,
            "dilation_depth": 2,
            "num_parallel_samples": SAMPLES,
            **KINDS,
        },
    ),
    "TFT": (
        ts.TemporalFusionTransformerEstimator,
        WAVES,
        {**DAILY, "hidden_dim": 8, "num_heads": 2},
    ),
    "Gaussian process": (ts.GaussianProcessEstimator, WAVES, {**SAMPLED, "cardinality": SERIES}),
    "canonical RNN": (ts.CanonicalRNNEstimator, WAVES, {**SAMPLED, **KINDS, **CELLS}),
    "DeepVAR": (
        ts.DeepVAREstimator,
        JOINT,
        {**SAMPLED, **LAGS, **CELLS, "target_dim": SERIES, "rank": 2},
    ),
    "GPVAR": (ts.GPVAREstimator, JOINT, {**SAMPLED, **LAGS, **CELLS, "target_dim": SERIES}),
    "LSTNet": (
        ts.LSTNetEstimator,
        JOINT,
        {
            "prediction_length": 3,
            "context_length": 6,
            "num_series": SERIES,
            "skip_size": 2,
            "ar_window": 3,
            "channels": 4,
            "kernel_size": 3,
            "rnn_num_cells": 8,
            "rnn_num_layers": 1,
        },
    ),
    "deep renewal": (
        ts.DeepRenewalProcessEstimator,
        COUNTS,
        {**HORIZON, **CELLS, "num_parallel_samples": SAMPLES},
    ),
}
NEVER_HYBRIDIZED = {"DeepState", "deep renewal"}  # as their own trainers have it


def build(name, **training):
    """An estimator whose trainer has these options, and its dataset."""
    kind, dataset, options = ESTIMATORS[name]
    trainer = ts.Trainer(hybridize=name not in NEVER_HYBRIDIZED, learning_rate=0.01, **training)
    return kind(trainer=trainer, **options), dataset
