"""Serving in float32 and int8, beside onnxruntime and MXNet: ``python -m benchmarks.serving``.

Each quantizes the same network with its own tools. All take turns, in rounds, on all cores. Latency is
that of single requests, and throughput the better of batches of 16 and of four threads with requests.
"""

import contextlib
import functools
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.peers import CORES, Worker, in_process_of, megabytes, mxnet_for

SHAPES = {"resnet50": (3, 224, 224), "mobilenet": (3, 224, 224), "bert": (128, 768)}
LANGUAGE_MODELS = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
RUNTIMES = ("gluonish", "onnxruntime", "mxnet-1.9.1")
ROUNDS, REQUESTS, BATCH, CLIENTS = 5, 40, 16, 4
LAYERS, HEADS, UNITS = 12, 12, 768


def examples(model, count):
    return np.random.RandomState(0).randn(count, *SHAPES[model]).astype("float32")


def network(mx, model):
    gluon = mx.gluon
    if model != "bert":
        net = gluon.model_zoo.vision.get_model(
            {"resnet50": "resnet50_v1"}.get(model, "mobilenet1.0")
        )
    elif hasattr(gluon.nn, "TransformerEncoderLayer"):
        net, options = gluon.nn.HybridSequential(), {"activation": "gelu", "norm_first": False}
        for _ in range(LAYERS):
            net.add(gluon.nn.TransformerEncoderLayer(UNITS, HEADS, 4 * UNITS, **options))
    else:
        net = fusable_encoder(gluon)
    net.initialize(mx.init.MSRAPrelu())
    with mx.autograd.train_mode():  # so that the statistics keep the activations in range
        for _ in range(1 if model == "bert" else 20):
            net(mx.nd.array(examples(model, 2))).wait_to_read()
    net.hybridize(static_alloc=True, static_shape=True)
    return net


def fusable_encoder(gluon):
    """BERT's layers in the operators that MXNet fuses and quantizes, as GluonNLP has them."""
    nn = gluon.nn

    class Layer(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            dense = functools.partial(nn.Dense, flatten=False)
            self.qkv, self.out, self.up, self.down = (dense(n * UNITS) for n in (3, 1, 4, 1))
            self.first, self.second, self.gelu = nn.LayerNorm(), nn.LayerNorm(), nn.GELU()

        def hybrid_forward(self, F, x):
            qkv = self.qkv(x)
            weights = F.softmax(F.contrib.interleaved_matmul_selfatt_qk(qkv, heads=HEADS))
            mixed = F.contrib.interleaved_matmul_selfatt_valatt(qkv, weights, heads=HEADS)
            x = self.first(x + self.out(mixed))
            return self.second(x + self.down(self.gelu(self.up(x))))

    net = nn.HybridSequential()
    net.add(nn.HybridLambda(lambda F, x: F.swapaxes(x, 0, 1)), *(Layer() for _ in range(LAYERS)))
    return net


def on_gluon(implementation, model, dtype, folder):
    mx = mxnet_for(implementation, "1.9")
    from mxnet.contrib import quantization

    net, data = network(mx, model), mx.nd.array(examples(model, 4))
    if dtype == "float32" and implementation != "gluonish":
        net.optimize_for(data, backend="MKLDNN", static_alloc=True, static_shape=True)
    elif dtype == "int8" and (implementation, model) == ("gluonish", "bert"):
        quantization.quantize_weights(net, dynamic=True)
    elif dtype == "int8":
        options = {"calib_data": mx.io.NDArrayIter(data, batch_size=4), "calib_mode": "naive"}
        net = quantization.quantize_net(net, quantize_mode="smart", **options)
        net.hybridize(static_alloc=True, static_shape=True)
    return lambda x: net(mx.nd.array(x)).asnumpy()


def export(implementation, model, folder):
    from onnxruntime import quantization

    net = network(mxnet_for(implementation, "1.9"), model)
    source, target = (f"{folder}/{model}-{dtype}.onnx" for dtype in ("float32", "int8"))
    net.export(source, format="onnx", inputs=(2, *SHAPES[model]), input_names=["data"])
    quantization.quant_pre_process(source, target, skip_symbolic_shape=True)
    if model == "bert":
        return quantization.quantize_dynamic(target, target)

    class Reader(quantization.CalibrationDataReader):
        batches = iter([{"data": examples(model, 4)}, None])
        get_next = batches.__next__

    options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
    return quantization.quantize_static(target, target, Reader(), **options)


def on_onnxruntime(implementation, model, dtype, folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(Path(folder, f"{model}-{dtype}.onnx"), options)
    return lambda x: session.run(None, {"data": x})


def serve(implementation, model, *rest):
    warnings.simplefilter("ignore")
    make = on_onnxruntime if implementation == "onnxruntime" else on_gluon
    predict, one, many = (
        make(implementation, model, *rest),
        *(examples(model, n) for n in (1, BATCH)),
    )
    clients = ThreadPoolExecutor(CLIENTS)
    tasks = {
        "one": lambda: predict(one),
        "batch": lambda: predict(many),
        "threads": lambda: list(clients.map(predict, [one] * BATCH)),
    }
    print(0, flush=True)
    for line in sys.stdin:
        task, count = line.split()
        times = []
        for _ in range(int(count)):
            start = time.perf_counter()
            tasks[task]()
            times.append(time.perf_counter() - start)
        print(*times, flush=True)


def measure(model, folder):
    """For each runtime and dtype, the seconds of each run of each task."""
    in_process_of("gluonish", export, model, folder)
    times = {}
    with contextlib.ExitStack() as stack:
        for runtime in RUNTIMES:
            for dtype in ("float32", "int8"):
                environment = {"OMP_NUM_THREADS": str(CORES)} if "mxnet" in runtime else {}
                worker = Worker(runtime, "serving", model, dtype, folder, environment=environment)
                stack.enter_context(worker).wait()
                times[worker] = {"one": [], "batch": []}
                if "mxnet" not in runtime:  # whose blocks are not safe among threads
                    times[worker]["threads"] = []
        for task, count in ("one", REQUESTS), ("threads", 1), ("batch", 1):
            for is_timed in (False, *[True] * ROUNDS):
                for worker in (x for x in times if task in times[x]):
                    found = worker.ask_for_all(f"{task} {count}")
                    times[worker][task] += found if is_timed else []
    return {tuple(worker.name.split()[:3:2]): x for worker, x in times.items()}


def decode(implementation, name, dtype):
    """Tokens a second, and the megabytes that the process has gained since before loading."""
    from gluonish.contrib.quantization import quantize_weights
    from gluonish.gluon.model_zoo import from_pretrained

    before, rates = megabytes("RssAnon"), []
    net = from_pretrained(name)
    net.hybridize()
    if dtype == "int8":
        quantize_weights(net)
    for _ in range(ROUNDS):
        start = time.perf_counter()
        (tokens,) = net.generate(np.array([[464, 2068, 7586, 1000, 318, 257]]), 64)
        rates.append(len(tokens) / (time.perf_counter() - start))
    return np.median(rates), megabytes("RssAnon") - before


def compare_decoding():
    for name in LANGUAGE_MODELS:
        for dtype in ("float32", "int8"):
            rate, memory = in_process_of("gluonish", decode, name, dtype)
            print(f"{name} in {dtype}: {rate:.0f} tokens a second in {memory} MB")


def main(models):
    print(
        "| model | runtime | dtype | median, ms | 99th percentile | per second |\n"
        + "|---" * 6
        + "|"
    )
    for model in (name for name in models if name != "decode"):
        with tempfile.TemporaryDirectory() as folder:
            for (runtime, dtype), times in measure(model, folder).items():
                median, worst = 1000 * np.percentile(times.pop("one"), [50, 99])
                rate = BATCH / min(map(np.median, times.values()))
                print(
                    f"| {model} | {runtime} | {dtype} | {median:.1f} | {worst:.1f} | {rate:.1f} |"
                )
    if "decode" in models:
        compare_decoding()


if __name__ == "__main__":
    if sys.argv[1:2] and sys.argv[1] in RUNTIMES:
        serve(*sys.argv[1:])
    else:
        main(sys.argv[1:] or [*SHAPES, "decode"])
