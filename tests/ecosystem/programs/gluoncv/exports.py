"""Exports detectors, and runs the other side's files: ``exports.py save|load|check NAME...``.

MXNet exports with ``save``; gluonish runs that and exports with ``load``; ``check`` runs that in turn.
"""

import sys

import report
from _models import comparable, model, pictures
from gluoncv.utils import export_block
from mxnet import gluon

SIZE = 256
SOURCES = {"save": "save", "load": "save", "check": "load"}

step = sys.argv[1]
for name in sys.argv[2:]:
    with report.case(name):
        if step != "check":
            net = model(name, SIZE, f"{name}.weights", step == "save", pretrained_base=False)
            export_block(f"{name}.{step}", net, data_shape=(SIZE, SIZE, 3))
        prefix = f"{name}.{SOURCES[step]}"
        net = gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params")
        picture = pictures(1, SIZE).transpose((0, 2, 3, 1)) * 58 + 116
        report.value(name, comparable(net(picture)))
