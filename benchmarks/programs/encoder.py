"""Tuning a transformer encoder's LoRA weights (`train`), or answering mixed shapes (`serve`)."""

import sys

import mxnet as mx
import numpy as onp
from _encoder import Encoder, batch
from mxnet import autograd, gluon

training = sys.argv[1:] != ["serve"]
mx.random.seed(0)
rng = onp.random.RandomState(0)

net = Encoder()
net.initialize(mx.init.Normal(0.02))
for name, p in net._collect_params_with_prefix().items():
    p.grad_req = "write" if "lora" in name or "head" in name else "null"
net.hybridize()
values, shapes = [], set()
if training:
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 1e-3})
    ce = gluon.loss.SoftmaxCELoss()
for _ in range(40 if training else 200):
    ids, mask, labels = batch(rng, 8 if training else rng.randint(1, 9))
    shapes.add(ids.shape)
    if training:
        with autograd.record():
            loss = ce(net(ids, mask), labels)
        loss.backward()
        trainer.step(8)
        values.append(loss.mean().asscalar())
    else:
        values.append(net(ids, mask).asnumpy().mean())
if training:
    print(f"shapes={len(shapes)} likelihood={onp.exp(-onp.mean(values[-10:])):.4f}")
else:
    print(f"shapes={len(shapes)} finite={onp.isfinite(values).sum()}")
