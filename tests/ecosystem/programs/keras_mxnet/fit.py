"""Fit, evaluate, predict, save and reload one Keras model, from fixed weights: ``fit.py MODEL``."""

import collections.abc
import os
import sys

import mxnet as mx
import numpy as np
import report

os.environ.update(KERAS_BACKEND="mxnet", KERAS_HOME="home")
collections.Iterable = collections.abc.Iterable  # where Keras looks for it, before Python 3.10

import keras  # noqa: E402
from keras import layers  # noqa: E402

SHAPES = {"mlp": (64,), "cnn": (1, 16, 16), "lstm": (12, 16)}


def hidden(name):
    shape = {"input_shape": SHAPES[name]}
    if name == "mlp":
        return [layers.Dense(128, activation="relu", **shape), layers.Dense(64, activation="tanh")]
    if name == "lstm":
        return [layers.LSTM(32, unroll=True, **shape)]
    return [
        layers.Conv2D(16, 3, use_bias=False, **shape),
        layers.BatchNormalization(axis=1),
        layers.Activation("tanh"),
        layers.AveragePooling2D(),
        layers.Flatten(),
    ]


(name,), random = sys.argv[1:], np.random.RandomState(0)
keras.backend.set_image_data_format("channels_first")
x = random.normal(size=(2000, *SHAPES[name])).astype("float32")
y = keras.utils.to_categorical(x.reshape(len(x), -1)[:, -4:].argmax(1))
model = keras.Sequential([*hidden(name), layers.Dense(4, activation="softmax")])
model.set_weights(
    [random.normal(0, 0.1, w.shape) if w.ndim > 1 else w for w in model.get_weights()]
)
model.compile(keras.optimizers.SGD(0.05, momentum=0.9), "categorical_crossentropy", ["accuracy"])
history = model.fit(x, y, 32, epochs=5, verbose=0, validation_split=0.1, shuffle=False).history
predicted = model.predict(x[:50])
data_names, _ = keras.models.save_mxnet_model(model, name)
served = mx.mod.Module.load(name, 0, data_names=data_names, label_names=None)
served.bind([(data_names[0], x[:50].shape)], for_training=False)
reloaded = served.predict(x[:50]).asnumpy()
report.value(name, [history["loss"], history["val_loss"], predicted, reloaded])
