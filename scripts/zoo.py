"""Compares the zoo with the real MXNets, and tries pretrained weights: ``python -m scripts.zoo``.

Each MXNet builds one network of each family, gives it weights, and saves them with its outputs.
gluonish loads them, and saves them again for that MXNet to load back.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SIZES = {
    "alexnet": 224,
    "densenet121": 224,
    "inceptionv3": 299,
    "mobilenet0.5": 128,
    "mobilenetv2_0.5": 128,
    "resnet18_v1": 128,
    "resnet50_v1": 128,
    "resnet18_v2": 128,
    "resnet50_v2": 128,
    "squeezenet1.0": 224,
    "squeezenet1.1": 224,
    "vgg11_bn": 64,
}
TOLERANCE = 1e-4
CATS = range(281, 286)  # in ImageNet's order


def outputs(mx, net, name):
    images = np.random.RandomState(0).standard_normal((2, 3, SIZES[name], SIZES[name]))
    return net((mx.nd if mx.__version__.startswith("1.") else mx.np).array(images)).asnumpy()


def oracle_saves(folder):
    import mxnet as mx

    for name in SIZES:
        net = mx.gluon.model_zoo.vision.get_model(name)
        net.initialize(mx.init.Xavier("gaussian", "in", 1.5))
        outputs(mx, net, name)
        random = np.random.RandomState(1)
        for parameter in net.collect_params().values():
            if len(parameter.shape) == 1:  # else every bias and statistic would be 0 or 1
                parameter.data()[:] = parameter.data().asnumpy() + random.uniform(
                    -0.2, 0.2, parameter.shape
                )
        net.save_parameters(f"{folder}/{name}.params")
        np.save(f"{folder}/{name}.npy", outputs(mx, net, name))


def oracle_loads(folder):
    import mxnet as mx

    for name in SIZES:
        net = mx.gluon.model_zoo.vision.get_model(name)
        net.load_parameters(f"{folder}/{name}.params")
        np.testing.assert_allclose(outputs(mx, net, name), np.load(f"{folder}/{name}.npy"), 1e-6)


def compare(dialect):
    import gluonish as mx
    from tests.parity.record import oracle_python

    def ask(task):
        command = [oracle_python(dialect), "-m", "scripts.zoo", task, folder]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[1])

    worst = 0
    with tempfile.TemporaryDirectory() as folder:
        ask("oracle_saves")
        for name in SIZES:
            net = mx.gluon.model_zoo.vision.get_model(name, pretrained=True, root=folder)
            net.hybridize()
            expected = np.load(f"{folder}/{name}.npy")
            error = np.abs(outputs(mx, net, name) - expected).max() / np.abs(expected).max()
            print(f"MXNet {dialect}, {name}: off by {error:.1e} of the largest output", flush=True)
            worst = max(worst, np.nan_to_num(error, nan=np.inf))
            net.save_parameters(f"{folder}/{name}.params")
        ask("oracle_loads")
    print(f"MXNet {dialect} loads every file that gluonish saved")
    return worst <= TOLERANCE


def recognizes_a_cat():
    import skimage.data

    import gluonish as mx
    from gluonish.gluon.data.vision import transforms

    prepare = transforms.Compose(
        [
            transforms.Resize(256, keep_ratio=True),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    net = mx.gluon.model_zoo.vision.resnet18_v1(pretrained=True)
    scores = mx.npx.softmax(net(prepare(mx.np.array(skimage.data.chelsea(), "uint8"))[None]))[0]
    best = int(scores.argmax())
    print(f"pretrained resnet18_v1 takes a cat for class {best}, with {float(scores[best]):.0%}")
    return best in CATS


if __name__ == "__main__":
    if len(sys.argv) == 3:
        globals()[sys.argv[1]](sys.argv[2])
    elif not all([compare("2.0"), compare("1.9"), recognizes_a_cat()]):
        raise SystemExit("the zoo disagrees")
