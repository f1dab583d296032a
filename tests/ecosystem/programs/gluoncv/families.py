"""Builds models and reports their parameters and the shapes of their outputs. Nothing is computed.

``families.py infer NAME...`` asks each model's Symbol. ``families.py call NAME...`` asks it too, and
also calls the hybridized model, whose outputs are never read.
"""

import gc
import sys

import mxnet as mx
import report
from _families import FAMILIES
from _models import flat
from gluoncv.model_zoo import get_model
from mxnet import autograd


def inferred(net, shapes):
    inputs = {f"data{i}": shape for i, shape in enumerate(shapes)}
    graph = mx.sym.Group(flat(net(*map(mx.sym.var, inputs))))
    used = {name: shape for name, shape in inputs.items() if name in graph.list_inputs()}
    arguments, outputs, states = graph.infer_shape(**used)
    names = graph.list_arguments() + graph.list_auxiliary_states()
    return dict(sorted(zip(names, map(str, arguments + states), strict=True))), outputs


def described(name, call):
    options, modes = FAMILIES[name]
    net = get_model(name, **options)
    found = {
        "saved": sorted(net._collect_params_with_prefix()),
        "named": list(net.collect_params()),
    }
    for is_training, shapes in enumerate(modes):
        with autograd.record() if is_training else autograd.predict_mode():
            variables, outputs = inferred(net, shapes)
        found[f"mode {is_training}"] = [variables, str(outputs), str(outputs)]
    if call:
        net.initialize(mx.init.Zero())
        net.hybridize()
        for is_training, shapes in enumerate(modes):
            with autograd.record() if is_training else autograd.predict_mode():
                outputs = [x.shape for x in flat(net(*map(mx.nd.zeros, shapes)))]
            found[f"mode {is_training}"][2] = str(outputs)
    return found


for name in sys.argv[2:]:
    with report.case(name), mx.name.NameManager():
        print(name, flush=True)
        report.value(name, described(name, sys.argv[1] == "call"))
    gc.collect()  # or the statistics of a model in training mode would still be computed
