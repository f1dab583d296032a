"""Turning a trained network into one that computes in integers of 8 bits.

``quantize_net`` takes a block, and ``quantize_model`` a Symbol with its arrays. Both give a graph in
MXNet's own format. ``quantize_weights`` changes a block's dense layers where they are, which suits
transformers.
"""

from gluonish._core.base.pickling import publish as _publish
from gluonish.contrib.quantization._calibration import CalibrationCollector as CalibrationCollector
from gluonish.contrib.quantization._models import (
    calib_graph as calib_graph,
    quantize_graph as quantize_graph,
    quantize_model as quantize_model,
    quantize_model_mkldnn as quantize_model_mkldnn,
    quantize_model_onednn as quantize_model_onednn,
)
from gluonish.contrib.quantization._networks import (
    quantize_net as quantize_net,
    quantize_net_v2 as quantize_net_v2,
)
from gluonish.gluon.nn._int8 import quantize_weights as quantize_weights

_publish(globals())
