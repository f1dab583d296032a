"""CartPole by hand. The argument is a mode, which `hyb` may follow.

`reinforce` records log-probabilities step by step, with one backward pass an episode. `batched`
replays each episode as one batch. `dqn` has a replay buffer and a target network.
"""

import math
import sys

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn

mode = sys.argv[1] if len(sys.argv) > 1 else "reinforce"
# Steps, not episodes, so that the work does not depend on how well it learns.
BUDGET = {"reinforce": 6000, "batched": 15000, "dqn": 3000}[mode]
mx.random.seed(0)
rng = onp.random.RandomState(0)


def move(s, action):
    x, v, a, w = s
    t = ((10 if action else -10) + 0.05 * w * w * math.sin(a)) / 1.1
    aa = (9.8 * math.sin(a) - math.cos(a) * t) / (0.5 * (4 / 3 - 0.1 * math.cos(a) ** 2 / 1.1))
    s = (x + 0.02 * v, v + 0.02 * (t - 0.05 * aa * math.cos(a) / 1.1), a + 0.02 * w, w + 0.02 * aa)
    return s, abs(s[0]) > 2.4 or abs(s[2]) > 0.21


def make():
    net = nn.HybridSequential()
    net.add(nn.Dense(64, "relu", in_units=4), nn.Dense(2, in_units=64))
    net.initialize()
    for layer in net:
        layer.weight.set_data(nd.array(rng.randn(*layer.weight.shape) * 0.1))
    if "hyb" in sys.argv:
        net.hybridize()
    return net


net, target, replay, lengths, steps = make(), make(), [], [], 0
trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 5e-3})
while steps < BUDGET:
    s, logps, states, actions = tuple(rng.uniform(-0.05, 0.05, 4)), [], [], []
    for _ in range(200):
        if mode == "reinforce":
            with autograd.record():
                logp = nd.log_softmax(net(nd.array([s])))
                action = int(rng.rand() < math.exp(logp.asnumpy()[0, 1]))
                logps.append(logp[0, action])
        elif mode == "batched":
            action = int(rng.rand() < nd.softmax(net(nd.array([s]))).asnumpy()[0, 1])
        elif rng.rand() < max(0.05, 1 - steps / 1500):
            action = rng.randint(2)
        else:
            action = int(net(nd.array([s])).argmax(axis=1).asscalar())
        after, done = move(s, action)
        states.append(s)
        actions.append(action)
        replay.append((*s, *after, action, done))
        s = after
        steps += 1
        if mode == "dqn" and len(replay) > 64:
            b = onp.array([replay[i] for i in rng.randint(len(replay), size=64)], "float32")
            y = 1 + 0.99 * target(nd.array(b[:, 4:8])).max(axis=1) * (1 - nd.array(b[:, 9]))
            with autograd.record():
                loss = nd.smooth_l1(
                    nd.pick(net(nd.array(b[:, :4])), nd.array(b[:, 8])) - y, scalar=1
                )
            loss.backward()
            trainer.step(64)
            if steps % 100 == 0:
                for p, q in zip(
                    target.collect_params().values(), net.collect_params().values(), strict=True
                ):
                    p.set_data(q.data())
        if done:
            break
    lengths.append(len(states))
    if mode != "dqn":
        returns = onp.cumsum(0.99 ** onp.arange(len(states)))[::-1]
        returns = nd.array((returns - returns.mean()) / (returns.std() + 1e-8))
        with autograd.record():
            taken = (
                nd.concat(*logps, dim=0)
                if logps
                else nd.pick(nd.log_softmax(net(nd.array(states))), nd.array(actions))
            )
            loss = -(taken * returns).sum()
        loss.backward()
        trainer.step(1)
print(f"{len(lengths)} episodes of {len(set(lengths))} lengths")
print(f"first_ten={onp.mean(lengths[:10]):.1f} mean_length={onp.mean(lengths):.1f}")
