"""SyncBatchNorm on several devices against BatchNorm on the whole batch."""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as onp
import pytest

import gluonish as mx
from gluonish import autograd, gluon, nd, np
from gluonish.gluon import nn

TWO = [mx.cpu(0), mx.cpu(1)]
X = onp.random.RandomState(0).randn(6, 2, 1, 2).astype("float32")
W = onp.random.RandomState(1).randn(6, 2, 1, 2).astype("float32")


def close(actual, expected):
    onp.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)


def shares(data, sizes=(3, 3)):
    parts = onp.split(data, onp.cumsum(sizes)[:-1])
    return [np.array(part, device=mx.cpu(i)) for i, part in enumerate(parts)]


def joined(arrays):
    return onp.concatenate([x.asnumpy() for x in arrays])


def normalized(x):
    return (x - x.mean((0, 2, 3), keepdims=True)) / onp.sqrt(x.var((0, 2, 3), keepdims=True) + 1e-5)


def layer(devices=TWO, **options):
    made = nn.SyncBatchNorm(**options)
    made.initialize(device=devices)
    return made


class Residual(gluon.HybridBlock):
    def __init__(self, norm):
        super().__init__()
        self.first, self.second = (nn.Dense(2, flatten=False, in_units=2) for _ in range(2))
        self.inner, self.outer = norm(), norm()

    def forward(self, x):
        h = self.first(x)
        y = np.tanh(self.inner(h)) * h
        return self.outer(self.second(y)) + self.inner(y)


def together(forward, count):
    with autograd.record():
        losses = list(map(forward, range(count)))
    autograd.backward(losses)


def one_by_one(forward, count):
    with autograd.record():
        losses = list(map(forward, range(count)))
    for loss in losses:
        loss.backward()


def read_between(forward, count):
    with autograd.record():
        losses = list(map(forward, range(count)))
    for loss in losses:
        loss.asnumpy()
        loss.backward()


def device_by_device(forward, count):
    for i in range(count):
        with autograd.record():
            loss = forward(i)
        loss.backward()


def in_threads(forward, count):
    def recorded(i):
        with autograd.record():
            loss = forward(i)
        loss.wait_to_read()
        return loss

    with ThreadPoolExecutor(count) as pool:
        autograd.backward(list(pool.map(recorded, range(count))))


def naively(forward, count):
    with mx.engine.naive():
        one_by_one(forward, count)


LOOPS = [together, one_by_one, read_between, device_by_device, in_threads, naively]


def train(norm, sizes, loop, hybridize, steps):
    """The outputs and the inputs' gradients of each step, and then every copy of each parameter."""
    mx.random.seed(0)
    net = Residual(norm)
    net.initialize(mx.init.Normal(1), [mx.cpu(i) for i in range(len(sizes))])
    net(np.array(X))
    net.hybridize(hybridize)
    trainer, found = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01}), []
    for _ in range(steps):
        xs, ws, ys = shares(X, sizes), shares(W, sizes), {}
        for x in xs:
            x.attach_grad()

        def forward(i, xs=xs, ws=ws, ys=ys):
            ys[i] = net(xs[i])
            return ys[i] * ws[i] / len(X)

        loop(forward, len(sizes))
        trainer.step(1)
        found += [joined(ys[i] for i in sorted(ys)), joined(x.grad for x in xs)]
    return found, [[x.asnumpy() for x in p.list_data()] for p in net.collect_params().values()]


train_whole = functools.cache(functools.partial(train, nn.BatchNorm, [len(X)], together, False))


def compare(sizes, loop, hybridize=False, steps=1):
    found, parameters = train(nn.SyncBatchNorm, sizes, loop, hybridize, steps)
    expected, whole = train_whole(steps)
    close(found, expected)
    for copies, (one,) in zip(parameters, whole, strict=True):
        close(copies, [one] * len(sizes))


@pytest.mark.parametrize("loop", LOOPS)
def test_training_matches_the_whole_batch(loop):
    compare((4, 2), loop)


@pytest.mark.parametrize("sizes", [(1, 2, 3), (6, 0)], ids=str)
def test_shares_may_have_any_size(sizes):
    compare(sizes, naively)


def test_a_hybridized_network_matches_the_whole_batch():
    compare((4, 2), one_by_one, hybridize=True)


def test_each_copy_gets_the_gradient_that_mxnet_gives_it():
    # From MXNet 1.9.1 on two CPU contexts, with MXNET_CPU_WORKER_NTHREADS=4.
    norm, xs, ws = layer(num_devices=2), shares(X), shares(W)
    one_by_one(lambda i: norm(xs[i]) * ws[i], 2)
    close(joined(norm.gamma.list_grad()), [5.4895687, -3.9550295, 3.1512506, -1.1515999])
    close(joined(norm.running_var.list_data()), [1.0383904, 0.9708263] * 2)


@pytest.mark.parametrize("group", [1, 2, 4])
def test_num_devices_pools_that_many_neighbours(group):
    norm = layer([mx.cpu(i) for i in range(4)], num_devices=group)
    data = onp.concatenate([X, W])
    with autograd.train_mode():
        ys = list(map(norm, shares(data, [3] * 4)))
    close(joined(ys), onp.concatenate(list(map(normalized, onp.split(data, 4 // group)))))


def test_the_operator_reports_statistics_that_keep_their_digits():
    data, results = X + 1000, []
    with autograd.train_mode():
        for x in shares(data, (5, 1)):
            vectors = [nd.ones(2, x.device) for _ in range(4)]
            options = {"ndev": 2, "key": "norm", "output_mean_var": True}
            results.append(nd.contrib.SyncBatchNorm(x.as_nd_ndarray(), *vectors, **options))
    exact = data.astype("float64")
    for _, mean, var in results:
        onp.testing.assert_allclose(mean.asnumpy(), exact.mean((0, 2, 3)), rtol=1e-6)
        onp.testing.assert_allclose(var.asnumpy(), exact.var((0, 2, 3)), rtol=1e-4)


def test_an_early_read_is_an_error_and_the_batch_can_go_on():
    norm, xs = layer(), shares(X)
    with autograd.record():
        first = norm(xs[0]) + 0
        with pytest.raises(mx.MXNetError, match=r"(?s)SyncBatchNorm.*2 devices.*cpu\(0\)"):
            first.asnumpy()
        close((xs[0] + 1).asnumpy(), X[:3] + 1)
        second = norm(xs[1])
    close(joined([first, second]), normalized(X))


def test_an_unfinished_batch_leaves_no_trace():
    net = nn.HybridSequential()
    net.add(nn.SyncBatchNorm(), nn.BatchNorm(momentum=0.5), nn.SyncBatchNorm())
    net.initialize(device=TWO)
    with autograd.record():
        lost = net(shares(W)[0])
    assert net[0].running_mean.data(TWO[0]).tolist() == [0, 0]
    with autograd.record():
        ys = list(map(net, shares(X)))
    assert onp.isfinite(joined(ys)).all()
    close(joined(net[0].running_mean.list_data()), [*X.mean((0, 2, 3)) / 10] * 2)
    close(net[1].running_mean.data(TWO[0]).asnumpy(), normalized(X)[:3].mean((0, 2, 3)) / 2)
    with pytest.raises(mx.MXNetError, match="SyncBatchNorm"):
        lost.asnumpy()


def test_a_step_without_every_backward_pass_changes_nothing():
    net = Residual(nn.SyncBatchNorm)
    net.initialize(device=TWO)
    trainer, before = gluon.Trainer(net.collect_params(), "sgd"), net.first.weight.data().asnumpy()
    with autograd.record():
        losses = list(map(net, shares(X)))
    losses[0].backward()
    with pytest.raises(mx.MXNetError, match="backward pass"):
        trainer.step(6, ignore_stale_grad=True)
    close(net.first.weight.data().asnumpy(), before)


def test_inference_needs_no_other_device():
    for norm in (layer(), layer(mx.cpu(0), num_devices=2)):
        close(norm(np.array(X)).asnumpy(), X / onp.sqrt(1 + 1e-5))


def test_a_count_that_cannot_be_met_is_refused():
    with pytest.raises(ValueError, match="num_devices"):
        nn.SyncBatchNorm(num_devices=0)
    with autograd.record(), pytest.raises(ValueError, match="multiple of 3 devices"):
        layer(num_devices=3)(np.array(X))


@pytest.mark.parametrize("hybridize", [False, True], ids=["plain", "hybridized"])
def test_gluon_1_blocks_synchronize(hybridize):
    mx.set_dialect("1.9")

    class Shifted(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.norm = gluon.contrib.nn.SyncBatchNorm(num_devices=2)

        def hybrid_forward(self, F, x):
            return F.negative(self.norm(x + 3))

    net = Shifted()
    net.initialize(ctx=TWO)
    net.hybridize(hybridize)
    with autograd.record():
        ys = list(map(net, gluon.utils.split_and_load(nd.array(X), TWO)))
    close(joined(ys), -normalized(X))
