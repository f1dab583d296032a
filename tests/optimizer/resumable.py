"""A run with dropout and a schedule. As a script, it is killed while it saves for the second time."""

import os
import random
import signal
import sys
from pathlib import Path

import numpy as onp

import gluonish as mx
from gluonish import autograd, checkpoint, gluon, lr_scheduler, np
from gluonish._formats import numpy_files
from gluonish.gluon import nn


def build(seed):
    mx.random.seed(seed), onp.random.seed(seed), random.seed(seed)
    net = nn.HybridSequential()
    net.add(nn.Dense(4, in_units=3), nn.BatchNorm(in_channels=4), nn.Dropout(0.5))
    net.initialize()
    schedule = lr_scheduler.FactorScheduler(2, 0.7, base_lr=0.1, warmup_steps=2)
    options = {"learning_rate": 0.1, "lr_scheduler": schedule, "epsilon": 0.01}
    return net, gluon.Trainer(net.collect_params(), "nadam", options)


def run(net, trainer, steps):
    """Train, and give a number from each generator for each step."""
    draws = []
    device = net[0].weight.list_device()[0]
    for _ in range(steps):
        x = np.random.uniform(size=(6, 3), device=device)
        with autograd.record():
            output = net(x)
            loss = (output - 1) ** 2
        loss.backward()
        trainer.step(6)
        kept = onp.flatnonzero(output.asnumpy()).tolist()
        draws.append([x.asnumpy()[0, 0], kept, onp.random.rand(), random.random()])
    return draws


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    net, trainer = build(seed=1)
    run(net, trainer, 4)
    checkpoint.save(path, net, trainer, extra={"step": 4})
    run(net, trainer, 1)
    write = numpy_files.write_npy
    numpy_files.write_npy = lambda file, array: (write(file, array), die())
    checkpoint.save(path, net, trainer, extra={"step": 5})
