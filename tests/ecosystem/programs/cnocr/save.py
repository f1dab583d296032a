"""Save random weights where CnOCR looks for its trained ones, so that it downloads nothing."""

from pathlib import Path

import mxnet as mx
from _models import NAMES, checkpoint, settings
from cnocr.symbols.crnn import gen_network

mx.random.seed(0)
for name in NAMES:
    prefix, epoch = checkpoint(name)
    with mx.name.NameManager():
        network, hp = gen_network(name, settings())
    module = mx.mod.Module(network, label_names=["label"])
    module.bind([("data", (1, 1, hp.img_height, hp.img_width))], [("label", (1, hp.num_label))])
    module.init_params(mx.init.Xavier(factor_type="in", magnitude=5))
    folder = Path(prefix).parent
    folder.mkdir(parents=True, exist_ok=True)
    module.save_checkpoint(prefix, epoch)
    characters = (chr(ord("一") + i) + "\n" for i in range(hp.num_classes - 1))
    (folder / "label_cn.txt").write_text("".join(characters), encoding="utf-8")
