"""A user's typed program. `make lint` checks it with ``mypy --strict``, and a test runs it.

Strict mypy reports an ignore that is not needed, so ``mistakes`` shows that the types are not Any.
"""

from typing import assert_type

import gluonish as mx
from gluonish import autograd, gluon, nd, np, npx
from gluonish.gluon import nn


class Net(gluon.HybridBlock):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.hidden = nn.Dense(4, activation="relu")
        self.output = nn.Dense(classes)

    def forward(self, x: np.ndarray) -> np.ndarray:
        scores: np.ndarray = self.output(self.hidden(x))
        return npx.log_softmax(scores)


def train(device: mx.Device) -> list[float]:
    mx.random.seed(0)
    net = Net(classes=2)
    net.initialize(mx.init.Xavier(), device=device)
    optimizer = mx.optimizer.SGD(learning_rate=0.1)
    trainer = gluon.Trainer(net.collect_params(), optimizer)
    assert_type(net(np.ones((1, 3))), np.ndarray)
    loss_fn = gluon.loss.SoftmaxCrossEntropyLoss(from_logits=True)
    dataset = gluon.data.ArrayDataset(np.ones((4, 3)), np.zeros(4))
    losses = []
    for x, y in gluon.data.DataLoader(dataset, batch_size=2):
        with autograd.record():
            loss: np.ndarray = loss_fn(net(x), y)
        loss.backward()
        trainer.step(len(x))
        losses.append(float(loss.mean()))
    return losses


def types() -> None:
    x = np.random.normal(size=(2, 3))
    assert_type(np.tanh(x @ x.T + 1)[0].sum(), np.ndarray)
    assert_type(x / 2, np.ndarray)
    assert_type(np.linalg.norm(x).ndim, int)
    assert_type(nd.dot(nd.ones((2, 3)), nd.ones((3, 2))) * 2, nd.NDArray)
    assert_type(mx.nd.zeros(3, ctx=mx.cpu()), mx.nd.NDArray)
    assert_type(mx.image.CastAug(), mx.image.CastAug)
    assert_type(mx.current_device(), mx.Device)
    assert_type(gluon.nn.Conv2D(4, 3).weight, gluon.Parameter)


def symbols() -> None:
    x = mx.sym.var("x").as_np_ndarray()
    mx.sym.npx.relu(mx.sym.np.tanh(x) * mx.sym.np.pi).astype(mx.sym.np.float32)
    mx.sym.np.linalg.norm(x)
    mx.sym.op.relu(mx.sym.var("y"))


def mistakes() -> None:
    mx.sym.np.zeroes(3)  # type: ignore[attr-defined]
    nn.Dense("ten")  # type: ignore[arg-type]
    np.zeroes(3)  # type: ignore[attr-defined]
    Net(2)("a text")  # type: ignore[arg-type]
    mx.gpu(device=0)  # type: ignore[call-arg]
