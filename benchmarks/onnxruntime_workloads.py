"""The inference workloads in onnxruntime, which runs gluonish's ONNX export of them."""

import tempfile

import onnxruntime

from benchmarks.peers import CORES, in_process_of, mxnet_for
from benchmarks.shapes import batch, network_of


def export(implementation, name, prefix):
    mx = mxnet_for(implementation)
    from benchmarks.workloads import NETS

    net = NETS[network_of(name)]()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    net(mx.np.array(batch(name)[0]))
    net.export(prefix, format="onnx")


def build(name):
    """A function that takes one step."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    with tempfile.TemporaryDirectory() as folder:
        in_process_of("gluonish", export, name, f"{folder}/net")
        session = onnxruntime.InferenceSession(f"{folder}/net.onnx", options)
    inputs = {"data": batch(name)[0]}
    return lambda: session.run(None, inputs)[0]
