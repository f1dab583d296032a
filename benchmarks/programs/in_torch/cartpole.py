"""CartPole by hand. The argument is the mode: `reinforce`, `batched` or `dqn`."""

import math
import sys

import numpy as np
import torch
from _common import descend, floats
from torch import nn, optim
from torch.nn import functional as F

mode = sys.argv[1]
BUDGET = {"reinforce": 6000, "batched": 15000, "dqn": 3000}[mode]
rng = np.random.RandomState(0)


def move(s, action):
    x, v, a, w = s
    t = ((10 if action else -10) + 0.05 * w * w * math.sin(a)) / 1.1
    aa = (9.8 * math.sin(a) - math.cos(a) * t) / (0.5 * (4 / 3 - 0.1 * math.cos(a) ** 2 / 1.1))
    s = (x + 0.02 * v, v + 0.02 * (t - 0.05 * aa * math.cos(a) / 1.1), a + 0.02 * w, w + 0.02 * aa)
    return s, abs(s[0]) > 2.4 or abs(s[2]) > 0.21


def make():
    net = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, 2))
    for layer in net[::2]:
        layer.weight.data.copy_(floats(rng.randn(*layer.weight.shape) * 0.1))
        nn.init.zeros_(layer.bias)
    return net


def learn_from_replay():
    b = floats(np.array([replay[i] for i in rng.randint(len(replay), size=64)]))
    with torch.no_grad():
        y = 1 + 0.99 * target(b[:, 4:8]).amax(1) * (1 - b[:, 9])
    descend(optimizer, F.smooth_l1_loss(net(b[:, :4]).gather(1, b[:, 8:9].long())[:, 0], y))
    if steps % 100 == 0:
        target.load_state_dict(net.state_dict())


net, target, replay, lengths, steps = make(), make(), [], [], 0
optimizer = optim.Adam(net.parameters(), 5e-3, fused=True)
while steps < BUDGET:
    s, logps, states, actions = tuple(rng.uniform(-0.05, 0.05, 4)), [], [], []
    for _ in range(200):
        with torch.inference_mode(mode != "reinforce"):
            if mode == "reinforce":
                logp = net(floats(s)).log_softmax(0)
                action = int(rng.rand() < math.exp(logp.tolist()[1]))
                logps.append(logp[action])
            elif mode == "batched":
                action = int(rng.rand() < net(floats(s)).softmax(0).tolist()[1])
            elif rng.rand() < max(0.05, 1 - steps / 1500):
                action = rng.randint(2)
            else:
                action = int(net(floats(s)).argmax())
        after, done = move(s, action)
        states.append(s)
        actions.append(action)
        replay.append((*s, *after, action, done))
        s = after
        steps += 1
        if mode == "dqn" and len(replay) > 64:
            learn_from_replay()
        if done:
            break
    lengths.append(len(states))
    if mode != "dqn":
        returns = np.cumsum(0.99 ** np.arange(len(states)))[::-1]
        returns = floats((returns - returns.mean()) / (returns.std() + 1e-8))
        if logps:
            taken = torch.stack(logps)
        else:
            taken = -F.cross_entropy(net(floats(states)), torch.tensor(actions), reduction="none")
        descend(optimizer, -(taken * returns).sum())
print(f"{len(lengths)} episodes of {len(set(lengths))} lengths")
print(f"first_ten={np.mean(lengths[:10]):.1f} mean_length={np.mean(lengths):.1f}")
