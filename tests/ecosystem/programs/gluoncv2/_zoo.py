"""The models of the zoo and seeded inputs for them, the same on both sides."""

import mxnet as mx
import numpy as np
from gluoncv2.model_provider import get_model

SPEECH = ("jasper5x3", "jasperdr10x5_en", "quartznet5x5_en_ls")
SEGMENTERS = ("cgnet_cityscapes", "dabnet_cityscapes", "fpenet_cityscapes", "lednet_cityscapes")
OPTIONS = {
    "superpointnet": {"batch_size": 1, "in_size": (200, 400)},  # it has no defaults
    **{name: {"from_audio": False} for name in SPEECH},  # librosa would make the spectrogram
    **{name: {"fixed_size": True} for name in SEGMENTERS},  # or MXNet cannot hybridize them
}


def build(name):
    return get_model(name, **OPTIONS.get(name, {}))


def picture(chance, channels, size):
    """Noise over a tint and waves, since noise alone looks the same to every global pooling."""
    rows, columns = (np.linspace(0, 1, length, dtype="float32") for length in size)
    tint, down, across, phase = chance.normal(0, (1, 9, 9, 3), (channels, 1, 1, 4)).T[:, 0, 0]
    waves = [
        tint[c] + np.sin(down[c] * rows[:, None] + across[c] * columns + phase[c])
        for c in range(channels)
    ]
    return (np.stack(waves) + chance.normal(0, 0.5, (channels, *size)))[None]


def inputs(name, net, seed):
    """A batch of one, of the size that the model was built for."""
    chance = np.random.RandomState(seed)

    def noise(*shape):
        return mx.nd.array(chance.standard_normal(shape))

    if name in SPEECH:  # a spectrogram, and how much of it is speech
        return noise(1, 64, 152), mx.nd.array([150], dtype="int64")
    if name.startswith("nvpattexp"):  # these three also ask who is speaking
        return noise(1, 8, 16, 29), mx.nd.array([3])
    if name.startswith("voca"):
        return noise(1, 1, 16, 29), mx.nd.array([3])
    if name.startswith("visemenet"):  # its first axis is time, of which it needs over 32 steps
        return noise(34, 8, 195), mx.nd.one_hot(mx.nd.full(34, 3), 76)
    if name.startswith("superpointnet"):
        return (mx.nd.array(picture(chance, 1, OPTIONS[name]["in_size"])),)
    return (mx.nd.array(picture(chance, 3, net.in_size)),)
