"""GluonTS's DeepAR at its default size: training on hourly series, then forecasting them."""

import mxnet as mx
import numpy as onp
import pandas as pd
from _common import count
from gluonts.dataset.common import ListDataset
from gluonts.mx import DeepAREstimator, Trainer

SERIES, HOURS, HORIZON = 64, 1000, 24
mx.random.seed(0)
onp.random.seed(0)

levels, phases = onp.random.uniform(5, 20, (2, SERIES, 1))
waves = levels * (1 + 0.5 * onp.sin(2 * onp.pi * onp.arange(HOURS) / 24 + phases))
series = waves + onp.random.randn(SERIES, HOURS)
start = pd.Period("2020-01-06", "h")
past = ListDataset([{"start": start, "target": x[:-HORIZON]} for x in series], "h")

trainer = Trainer(epochs=count(2), num_batches_per_epoch=25, learning_rate=0.005)
predictor = DeepAREstimator(freq="h", prediction_length=HORIZON, trainer=trainer).train(past)
medians = onp.array([forecast.median for forecast in predictor.predict(past)])
error = abs(medians - series[:, -HORIZON:]).sum() / series[:, -HORIZON:].sum()
print(f"forecasts={len(medians)} accuracy={1 - error:.4f}")
