"""A little of gluoncv2 and D2L, from seeded weights, so that MXNet's results can be recorded."""

import mxnet as mx
import numpy
import report
from d2l import mxnet as d2l
from gluoncv2.model_provider import get_model

chance = numpy.random.RandomState(0)


def seed_weights(net, arrays):
    for name, parameter in net.collect_params().items():
        shape = parameter.shape
        spread = (3 / numpy.prod(shape[1:])) ** 0.5 if len(shape) > 1 else 0.2
        centre = 1 if name.endswith(("gamma", "running_var")) else 0
        parameter.set_data(arrays.array(chance.uniform(centre - spread, centre + spread, shape)))


for family in ("resnet20", "seresnet20", "octresnet20_ad2", "diaresnet20"):
    name = f"{family}_cifar10"
    net = get_model(name)
    net.initialize()
    pictures = mx.nd.array(chance.standard_normal((1, 3, 32, 32)))
    net(pictures)
    seed_weights(net, mx.nd)
    net.hybridize()
    report.value(name, net(pictures))

mx.npx.set_np()
encoder = d2l.TransformerEncoder(20, 8, 16, num_heads=2, num_blks=1, dropout=0)
words, lengths = mx.np.array(chance.randint(20, size=(2, 5))), mx.np.array([3, 5])
encoder(words, lengths)
seed_weights(encoder, mx.np)
trainer = mx.gluon.Trainer(encoder.collect_params(), "sgd", {"learning_rate": 0.1})
losses = []
for _ in range(5):
    with mx.autograd.record():
        loss = ((encoder(words, lengths)[:, :, 0] - words / 20) ** 2).mean()
    loss.backward()
    trainer.step(1)
    losses.append(float(loss))
report.value("d2l.TransformerEncoder", losses)
