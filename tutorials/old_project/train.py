"""A script in the manner of MXNet 1.x: ``python train.py EPOCHS [EPOCH_TO_RESUME_FROM]``.

MXNet 1.9.1 made the checkpoint beside it with ``python train.py 3``. The digits are by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0), as bundled with scikit-learn.
"""

import sys

import mxnet as mx
from sklearn.datasets import load_digits

digits = load_digits()
images, labels = digits.images[:, None] / 16, digits.target
train = mx.io.NDArrayIter(images[:1400], labels[:1400], batch_size=50)
test = mx.io.NDArrayIter(images[1400:1750], labels[1400:1750], batch_size=50)

net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=8, name="conv")
net = mx.sym.Activation(mx.sym.BatchNorm(net, name="norm"), act_type="relu")
net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="max")
net = mx.sym.Activation(
    mx.sym.FullyConnected(net, num_hidden=32, name="fc1"), "relu", name="features"
)
net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=10, name="fc2"), name="softmax")

epochs, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
module = mx.mod.Module.load("digits", first) if first else mx.mod.Module(net)
if first:
    module.bind(train.provide_data, train.provide_label)
    print(f"epoch {first}:", module.score(test, "acc"))
options = {"learning_rate": 0.05, "momentum": 0.9}
module.fit(
    train,
    optimizer_params=options,
    initializer=mx.init.Xavier(),
    begin_epoch=first,
    num_epoch=epochs,
)
module.save_checkpoint("digits", epochs)
print(f"epoch {epochs}:", module.score(test, "acc"))
