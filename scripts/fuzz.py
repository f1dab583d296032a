"""Feeds damaged files to every loader, under caps: ``python -m scripts.fuzz [SECONDS [SEED]]``.

A file must load, or be refused with an error that names it, within a second of processor time and
256 MiB more than the process had. A failure is printed with its sample and seed.
"""

import collections
import faulthandler
import itertools
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import gluonish

MAX_SECONDS, MAX_BYTES = 1, 256 << 20


class TooSlow(BaseException):
    """No loader can catch this."""


def too_slow(*_):
    raise TooSlow


def cap_memory():
    """Cap the address space, so that even memory that is never touched counts. This needs Linux."""
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + MAX_BYTES, resource.RLIM_INFINITY))


def main(seconds=120, first_seed=0):
    gluonish.install_as_mxnet("2.0", numpy_aliases=False)
    from tests.formats import fuzzing

    counts, failures = collections.Counter(), {}
    with tempfile.TemporaryDirectory() as folder:
        samples, path = fuzzing.samples(Path(folder)), Path(folder) / "damaged.bin"
        for data, load in samples.values():  # imports and threads come before the cap
            path.write_bytes(data)
            load(path)
        cap_memory()
        signal.signal(signal.SIGPROF, too_slow)
        end = time.process_time() + seconds
        for seed in itertools.count(first_seed):
            faulthandler.dump_traceback_later(60, exit=True)  # for a hang outside Python
            for name, sample in samples.items():
                signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
                try:
                    counts["loaded" if fuzzing.survives(sample, seed, path) else "refused"] += 1
                except (Exception, TooSlow) as error:
                    counts["failed"] += 1
                    place = traceback.extract_tb(error.__traceback__)[-1]
                    key = f"{type(error).__name__} at {place.filename}:{place.lineno}"
                    failures.setdefault(key, f"sample {name!r}, seed {seed}: {str(error)[:200]}")
                finally:
                    signal.setitimer(signal.ITIMER_PROF, 0)
            if time.process_time() > end:
                break
    faulthandler.cancel_dump_traceback_later()
    for key, example in failures.items():
        print(f"{key}\n  {example}")
    print(f"{counts.total()} files: {counts['loaded']} loaded, {counts['refused']} refused by name, "
          f"{counts['failed']} failed")  # fmt: skip
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
