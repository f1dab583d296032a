"""A huge CSR matrix times a thin dense one, with the gradient, beside SciPy."""

import resource
import timeit

import numpy as np
import scipy.sparse

from gluonish import autograd, nd

SIZE, ENTRIES, WIDTH = 1_000_000, 5_000_000, 8


def main():
    random = np.random.default_rng(0)
    places = random.integers(SIZE, size=(2, ENTRIES), dtype=np.int32)
    matrix = scipy.sparse.csr_matrix((random.random(ENTRIES, np.float32), places), (SIZE, SIZE))
    dense, seed = random.random((2, SIZE, WIDTH), np.float32)
    x, weight, head = nd.array(matrix), nd.array(dense), nd.array(seed)
    weight.attach_grad()

    def ours():
        with autograd.record():
            y = nd.sparse.dot(x, weight)
        y.backward(head)
        nd.waitall()
        return y

    def theirs():
        return matrix @ dense, matrix.T @ seed

    first = timeit.timeit(ours, number=1)
    rounds = [[timeit.timeit(f, number=1) for f in (ours, theirs)] for _ in range(7)]
    (mine, scipys), peak = np.min(rounds, 0), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for got, wanted in zip((ours(), weight.grad), theirs(), strict=True):
        np.testing.assert_allclose(got.asnumpy()[::1000], wanted[::1000], atol=1e-4)
    print(f"gluonish {mine:.3f} s (the first time {first:.2f} s), SciPy {scipys:.3f} s")
    print(f"{mine / scipys:.2f} times SciPy's time; the process peaked at {peak / 1024:.0f} MB")


if __name__ == "__main__":
    main()
