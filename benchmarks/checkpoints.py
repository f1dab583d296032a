"""Loading a large checkpoint beside the real MXNets, and graphs of growing size.

Run as ``python -m benchmarks.checkpoints [MEGABYTES [NODES]]``. Each load has a process of its own
and a file in the page cache, and the best of three counts. The peak is how far the process grew, as
a multiple of the file's size; it is read from Linux's ``/proc``.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
WIDTH = 1024  # so that a layer takes 4 MiB
READERS = {
    "a.params": ("gluonish", "1.9.1", "2.0.0b1"),
    "a.npz": ("gluonish", "2.0.0b1"),
    "a.safetensors": ("gluonish",),
}


def network(mx, layers):
    net = mx.gluon.nn.HybridSequential()
    net.add(*(mx.gluon.nn.Dense(WIDTH, in_units=WIDTH, use_bias=False) for _ in range(layers)))
    return net


def memory(field):
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def load(library, call, path, layers):
    """Print the seconds and the bytes that one load takes."""
    mx = __import__("gluonish" if library == "gluonish" else "mxnet")
    if call == "nd.load":
        mx.npx.reset_np()  # MXNet 2.0 reads V2 records only so
    net = network(mx, int(layers))
    mx.nd.zeros(1).asnumpy()
    before, start = memory("VmRSS"), time.perf_counter()
    loaded = mx.nd.load(path) if call == "nd.load" else net.load_parameters(path)
    mx.nd.waitall()
    print(json.dumps([time.perf_counter() - start, memory("VmHWM") - before]))
    return loaded


def measured(library, *arguments):
    oracle = ROOT / ".oracles" / f"mxnet-{library}" / "bin" / "python"
    python = sys.executable if library == "gluonish" else oracle
    command = [python, "-m", "benchmarks.checkpoints", "--load", library, *map(str, arguments)]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def checkpoints(mx, folder, layers):
    net = network(mx, layers)
    net.initialize(mx.init.One())
    net.save_parameters(folder / "a.params")
    net.save_parameters(folder / "a.safetensors")
    mx.npx.savez(folder / "a.npz", **{key: x.data() for key, x in net.collect_params().items()})
    for name, libraries in READERS.items():
        path = folder / name
        for call in ("nd.load", "load_parameters"):
            rounds = [[measured(x, call, path, layers) for x in libraries] for _ in range(3)]
            for library, *results in zip(libraries, *rounds, strict=True):
                seconds, peak = min(results)
                peak /= path.stat().st_size
                print(f"{name:14} {call:16} {library:9} {seconds:6.2f} s   peak {peak:.2f}")


def graphs(mx, folder, count):
    for size in (count // 10, count, count * 10):
        nodes = [{"op": "null", "name": "data", "inputs": []}]
        for i in range(1, size):
            call = {"op": "Activation", "name": f"relu{i}", "attrs": {"act_type": "relu"}}
            nodes.append({**call, "inputs": [[i - 1, 0, 0]]})
        path = folder / "a-symbol.json"
        path.write_text(json.dumps({"nodes": nodes, "heads": [[size - 1, 0, 0]]}))
        start = time.perf_counter()
        mx.sym.load(path)
        seconds = time.perf_counter() - start
        print(f"sym.load of {size:7} nodes {seconds:6.2f} s   {seconds / size * 1e6:.0f} µs a node")


def main(megabytes=1024, nodes=10_000):
    import gluonish as mx

    with tempfile.TemporaryDirectory() as folder:
        checkpoints(mx, Path(folder), max(megabytes // 4, 1))
        graphs(mx, Path(folder), nodes)


if __name__ == "__main__":
    load(*sys.argv[2:]) if sys.argv[1:2] == ["--load"] else main(*map(int, sys.argv[1:]))
