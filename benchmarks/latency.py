"""Each request to a hybridized network, beside MXNet's: ``python -m benchmarks.latency``.

Every run is a new process with an empty cache. A request's time is its best over the runs, so the
machine's hiccups drop out, and a wait for the compiler, which comes at the same request, stays in.
"""

import sys
import tempfile
import time

import numpy as np

from benchmarks.peers import MXNETS, PROGRAMS_FOLDER, environments, in_process_of, mxnet_for

REQUESTS, ROUNDS = 300, 3


def sentences(mx):
    from _encoder import Encoder, batch

    net, rng = Encoder(), np.random.RandomState(0)
    net.initialize()
    net.hybridize()
    while True:
        ids, mask, _ = batch(rng, rng.randint(1, 9))
        yield net(ids, mask).asnumpy()


def pictures(mx):
    net, rng = mx.gluon.model_zoo.vision.resnet18_v1(), np.random.RandomState(0)
    net.initialize()
    net.hybridize()
    while True:
        size = 32 * rng.randint(2, 8, 2)
        yield net(mx.nd.ones((rng.randint(1, 3), 3, *size))).asnumpy()


def decoding(mx):
    from _decoder import generate, hybridized

    yield from generate(hybridized(), [1], REQUESTS + 1)


SERVICES = {service.__name__: service for service in (sentences, pictures, decoding)}


def serve(implementation, service):
    """The seconds that each request takes."""
    sys.path.append(str(PROGRAMS_FOLDER))
    answers, times = SERVICES[service](mxnet_for(implementation, "1.9")), [time.perf_counter()]
    for _ in range(REQUESTS):
        next(answers)
        times.append(time.perf_counter())
    return np.diff(times).tolist()


def measure(implementation, service):
    def run(threads):
        with tempfile.TemporaryDirectory() as cache:
            environment = {**threads, "GLUONISH_CACHE": cache}
            return in_process_of(implementation, serve, service, environment=environment)

    best = (np.min([run(x) for _ in range(ROUNDS)], axis=0) for x in environments(implementation))
    return min(best, key=sum)


def row(service, ours, theirs):
    """The first request is left out: it also makes the network."""
    ratios = np.divide(ours, theirs)[1:]
    medians = (f"{1e3 * np.median(seconds[1:]):.2f}" for seconds in (theirs, ours))
    cells = service, *medians, f"{ratios.max():.2f}", ratios.argmax() + 2, (ratios > 3).sum()
    return f"| {' | '.join(map(str, cells))} |"


def main():
    print("| service | MXNet's median, ms | ours | worst ÷ MXNet's | at request | over 3 times |")
    print("|---|--:|--:|--:|--:|--:|")
    for service in sys.argv[1:] or SERVICES:
        print(row(service, measure("gluonish", service), measure(MXNETS[0], service)), flush=True)


if __name__ == "__main__":
    main()
