"""Models whose weights MXNet makes and saves, and both sides load."""

import mxnet as mx
import numpy as np
from gluoncv.model_zoo import get_model
from mxnet import autograd, gluon

BN_MOMENTUM = 0.9


def pictures(seed, size, count=1):
    """Coloured tiles under noise, so that features differ from place to place."""
    random = np.random.RandomState(seed)
    tiles = random.normal(size=(count, 3, size // 16 + 1, size // 16 + 1))
    smooth = tiles.repeat(16, axis=2).repeat(16, axis=3)[..., :size, :size]
    return mx.nd.array(smooth + random.normal(scale=0.3, size=smooth.shape))


def flat(outputs):
    if isinstance(outputs, list | tuple):
        return [x for output in outputs for x in flat(output)]
    return [] if outputs is None else [outputs]


def comparable(outputs):
    """Detections go by class and place, since rounding decides the order of nearly equal scores."""
    if len(outputs := flat(outputs)) != 3:
        return outputs
    ids, scores, boxes = (x.asnumpy()[0] for x in outputs)
    order = np.lexsort((boxes.sum(axis=1), ids.ravel()))
    return [scores, ids[order], scores[order], boxes[order]]


def _drawn(name, shape, random):
    if name.endswith("weight"):
        return random.normal(scale=np.prod(shape[1:]) ** -0.5, size=shape)
    if name.endswith("gamma"):
        return random.uniform(0.5, 1.5, shape)
    return random.normal(scale=0.1, size=shape)


def _calibrate(net, size):
    """Give BatchNorm the statistics of a batch. With its initial ones, signals die out."""
    statistics = net.collect_params(".*(running|moving)_(mean|var)").values()
    for parameter in statistics:
        parameter.data()[:] = 0
    data = mx.sym.var("data")
    with autograd.train_mode():  # as a Symbol, a detector asks for no targets
        body = gluon.SymbolBlock(flat(net(data)), data, net.collect_params())
    with autograd.record():
        outputs = flat(body(pictures(0, size, count=4)))
    autograd.backward(outputs)  # which is when MXNet stores the statistics
    mx.nd.waitall()
    for parameter in statistics:
        parameter.data()[:] /= 1 - BN_MOMENTUM


def model(name, size, file, save, **options):
    """The hybridized model with the weights in ``file``, which are made first if ``save``."""
    if save:
        net, random = get_model(name, **options), np.random.RandomState(0)
        net.infer_shape(pictures(0, size))
        net.initialize(mx.init.Zero(), force_reinit=True)  # now that the shapes are known
        for key, parameter in net.collect_params(".*(weight|bias|gamma|beta)$").items():
            parameter.set_data(mx.nd.array(_drawn(key, parameter.shape, random)))
        if "rcnn" not in name:  # whose BatchNorms are frozen
            _calibrate(net, size)
        net.save_parameters(file)
    net = get_model(name, **options)
    net.load_parameters(file)
    net.hybridize()
    return net
