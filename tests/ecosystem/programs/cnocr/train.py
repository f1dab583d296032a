"""Go on training a saved model with the library's ``fit`` and its CTC loss: ``train.py FOLDER``."""

import argparse
import shutil
import sys
from pathlib import Path

import mxnet as mx
import numpy as np
import report
from _models import checkpoint, settings
from cnocr.fit.ctc_metrics import CtcMetrics
from cnocr.fit.fit import fit
from cnocr.symbols.crnn import gen_network

NAME = "densenet-lite-s-gru"

saved, epoch = checkpoint(NAME)
folder = shutil.copytree(Path(saved).parent, sys.argv[1], dirs_exist_ok=True)
prefix = str(Path(folder, Path(saved).name))
network, hp = gen_network(NAME, settings())
hp.optimizer = "sgd"  # Adam magnifies the rounding of gradients that are nearly zero
rng = np.random.default_rng(0)
pictures = rng.random((16, 1, hp.img_height, hp.img_width), np.float32)
labels = np.pad(rng.integers(1, hp.num_classes, (16, 6)), ((0, 0), (0, hp.num_label - 6)))
batches = mx.io.NDArrayIter(pictures, labels, hp.batch_size, label_name="label")
options = argparse.Namespace(gpu=0, prefix=prefix, load_epoch=epoch)
fit(network, batches, None, CtcMetrics(hp.seq_length), options, hp)
before, after = (mx.model.load_checkpoint(prefix, x)[1] for x in (epoch, epoch + 1))
steps = [(after[name] - before[name]).asnumpy().ravel() for name in sorted(before)]
report.value("training", np.concatenate(steps))
