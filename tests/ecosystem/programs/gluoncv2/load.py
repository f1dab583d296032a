"""Report the outputs of each named model, from saved weights. ``NAME:plain`` is not hybridized."""

import sys

import report
from _zoo import build, inputs

for argument in sys.argv[1:]:
    name, _, plain = argument.partition(":")
    with report.case(name):
        net = build(name)
        net.load_parameters(f"{name}.params")
        net.hybridize(not plain)
        report.value(name, net(*inputs(name, net, seed=1)))
