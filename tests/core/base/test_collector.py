"""New shapes start no full collection, and garbage still cannot pile up."""

from tests.support import python

SERVICE = """
import gc, weakref, numpy, gluonish as mx

class Cycle:
    def __init__(self, megabytes):
        self.itself, self.data = self, numpy.ones(megabytes << 17)

def serve(size):
    (mx.np.ones(size) * 2).asnumpy()
    kept.append([[] for _ in range(gc.get_threshold()[0] * 15)])

def full_collections():
    return gc.get_stats()[2]["collections"]

kept = []
serve(1)
"""


def test_new_shapes_start_no_full_collection_and_young_garbage_is_found():
    program = """
before = full_collections()
for size in range(2, 40):
    garbage = weakref.ref(Cycle(0))
    serve(size)
    assert garbage() is None
print(full_collections() - before)
for _ in range(256):
    (mx.np.ones(1) * 2).asnumpy()
for _ in range(2, 40):
    serve(1)
print(full_collections() > before)
"""
    assert python(SERVICE + program).stdout.split() == ["0", "True"]


def test_old_garbage_is_collected_once_memory_grows():
    program = """
cycles = weakref.WeakSet()
for size in range(2, 40):
    cycles.add(held := Cycle(16))
    serve(size)
print(len(cycles) < 30)
"""
    assert python(SERVICE + program).stdout.split() == ["True"]
