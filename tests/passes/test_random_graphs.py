"""Seeded random programs, with all passes at work on each other's results, against call-by-call runs."""

import random

import numpy as onp
import pytest

from gluonish import autograd, gluon, np, npx
from tests.passes.support import SEEDS


class Program:
    """Applies random layers to random earlier results, so that arrays have any number of readers."""

    def __init__(self, seed):
        self.dice, self.numbers = random.Random(seed), onp.random.default_rng(seed)
        self.weights, self.states = [], []

    def new(self, *shape, scale=1.0):
        self.weights.append(np.array(self.numbers.normal(0, scale, shape), "float32"))
        self.weights[-1].attach_grad()
        return self.weights[-1]

    def activation(self, x, _):
        return self.dice.choice(
            [npx.relu, np.tanh, npx.sigmoid, npx.leaky_relu, lambda x: np.clip(x, -0.5, 1.5)]
        )(x)

    def sum(self, x, other):
        return x + other if self.dice.random() < 0.5 else other + x

    def constant(self, x, other):
        with autograd.pause():
            fixed = self.layer(other, other)
        return x + fixed

    def watched(self, x, _):
        x = x * 1
        x.attach_grad()
        self.weights.append(x)
        return x

    def run(self):
        with autograd.record():
            values = [self.new(*self.shape)]
            for _ in range(12):
                x = values[-1] if self.dice.random() < 0.75 else self.dice.choice(values)
                step = getattr(self, self.dice.choice(self.STEPS))
                values.append(step(x, self.dice.choice(values)))
            read = self.dice.sample(values, 2)
            loss = sum((x * self.new(*self.shape)).sum() for x in (values[-1], read[0]))
            loss = loss + gluon.loss.SoftmaxCELoss()(values[-2].reshape(2, -1), np.ones(2)).sum()
        loss.backward()
        return [x.asnumpy() for x in (*read, *self.states, *(x.grad for x in self.weights))]

    STEPS = ("layer", "layer", "layer", "norm", "norm", "activation", "activation", "sum", "sum")
    STEPS += ("mix", "mix", "constant", "watched")


class Pictures(Program):
    shape = 2, 16, 9, 10

    def layer(self, x, _):
        size, groups = self.dice.choice([(1, 1), (3, 1), (3, 1), (3, 16), (3, 2)])
        weight = self.new(16, x.shape[1] // groups, size, size, scale=groups**0.5 / size / 4)
        attrs = {"kernel": (size, size), "pad": (size // 2,) * 2, "num_group": groups}
        return npx.convolution(x, weight, self.new(16), num_filter=16, **attrs)

    def norm(self, x, _):
        if self.dice.random() < 0.2:
            return npx.group_norm(x, self.new(16), self.new(16), num_groups=4)
        if not self.states or self.dice.random() < 0.7:
            self.states += np.zeros(16), np.ones(16)
        is_fixed = self.dice.random() < 0.3
        vectors = self.new(16), self.new(16), *self.states[-2:]
        return npx.batch_norm(x, *vectors, fix_gamma=False, use_global_stats=is_fixed)

    def mix(self, x, other):
        if self.dice.random() < 0.5:
            return npx.pooling(x, kernel=(3, 3), pad=(1, 1), pool_type="avg")
        joined, weight = np.concatenate([x, other], 1), self.new(16, 32, 1, 1, scale=0.2)
        return npx.convolution(joined, weight, kernel=(1, 1), num_filter=16, no_bias=True)


class Sequences(Program):
    shape = 2, 12, 16

    def layer(self, x, _):
        weight, bias = self.new(16, 16, scale=0.25), self.new(16)
        if self.dice.random() < 0.5:
            return npx.fully_connected(x, weight, bias, 16, no_bias=False, flatten=False)
        return self.dice.choice([lambda: x @ weight.T + bias, lambda: np.dot(x, weight)])()

    def norm(self, x, _):
        return npx.layer_norm(x, self.new(16), self.new(16))

    def mix(self, x, other):
        def heads(x):
            return x.reshape(2, 12, 2, 8).transpose(0, 2, 1, 3)

        scores = heads(x) @ heads(other).swapaxes(-1, -2) / 8
        if self.dice.random() < 0.3:
            scores = scores + self.new(2, 12, 12)
        weights = npx.softmax(scores)
        if self.dice.random() < 0.2:
            self.states.append(weights)
        return (weights @ heads(other)).transpose(0, 2, 1, 3).reshape(self.shape)


@pytest.mark.parametrize("seed", range(3 * SEEDS))
@pytest.mark.parametrize("kind", [Pictures, Sequences])
def test_a_random_program(fused_as_plain, kind, seed):
    fused_as_plain(lambda: kind(seed).run())
