"""200 different small array calls, each run once in a new process, beside plain JAX.

Run as ``python -m benchmarks.first_calls``. It also lists the calls that made gluonish compile.
"""

import json
import os
import subprocess
import sys
import time

import numpy as onp

UNARY = """
    abs negative sign exp expm1 log log1p log2 log10 sqrt cbrt square reciprocal sin cos tan arcsin
    arccos arctan sinh cosh tanh arcsinh arctanh degrees radians floor ceil trunc rint round isnan
    isinf isfinite logical_not nan_to_num sum prod mean std var max min argmax argmin cumsum cumprod
    all any median average ptp nansum nanmean count_nonzero sort argsort transpose ravel squeeze flip
    fliplr flipud rot90 tril triu diag diagonal trace diff ediff1d zeros_like ones_like atleast_3d
    linalg.norm cov corrcoef
"""
BINARY = """
    add subtract multiply divide floor_divide mod fmod power maximum minimum fmax fmin arctan2 hypot
    copysign logaddexp equal not_equal less less_equal greater greater_equal logical_and logical_or
    logical_xor isclose append outer inner kron vdot tensordot
"""
ALONG_AN_AXIS = "sum prod mean std var max min argmax argmin cumsum sort argsort flip expand_dims"
OTHERS = """
    x + 1; 2 - x; x * 3; 1 / x; x ** 2; x % 0.3; x > 0.5; (x > 0.2) & (y < 0.8); x @ y.T; x + v
    x[1]; x[:, 2]; x[1:, ::2]; x[::-1]; x[..., None]; x[i]; x[:, i]; x[i, i]; x[x > 0.5]; x[1, 2]
    x.reshape(2, 6); x.astype('int32'); x.astype('float16'); i * 2; i / 2; i.sum(); i | 4
    np.zeros((2, 3)); np.ones(5); np.full((2, 2), 7.0); np.arange(10); np.linspace(0, 1, 5)
    np.logspace(0, 1, 4); np.eye(3); np.identity(2); np.tri(3); np.meshgrid(v, v)[0]; np.hanning(5)
    np.concatenate([x, y]); np.stack([x, y]); np.vstack([x, v]); np.hstack([x, y]); np.dstack([x, y])
    np.column_stack([v, v]); np.split(x, 3)[1]; np.hsplit(x, 2)[0]; np.array_split(v, 3)[2]
    np.tile(v, 2); np.repeat(x, 2, 0); np.roll(x, 1); np.pad(x, 1); np.swapaxes(x, 0, 1)
    np.moveaxis(x, 0, 1); np.broadcast_to(v, (2, 4)); np.where(x > y, x, y); np.clip(x, 0.2, 0.8)
    np.take(v, i); np.take_along_axis(v, i, 0); np.delete(v, 1); np.insert(v, 1, 5.0); np.unique(i)
    np.nonzero(i)[0]; np.bincount(i); np.histogram(v, 3)[0]; np.quantile(x, 0.3); np.dot(x, v)
    np.einsum('ij,kj->ik', x, y); np.cross(x[:, :3], y[:, :3]); np.polyval(v, x); np.interp(v, v, v)
    np.linalg.inv(m); np.linalg.det(m); np.linalg.solve(m, v); np.linalg.cholesky(m)
    np.linalg.qr(m)[1]; np.linalg.eigvalsh(m); np.searchsorted(v, x)
"""
CALLS = [
    *(f"np.{name}(x)" for name in UNARY.split()),
    *(f"np.{name}(x, y)" for name in BINARY.split()),
    *(f"np.{name}(x, axis=1)" for name in ALONG_AN_AXIS.split()),
    *(call.strip() for call in OTHERS.strip().replace("\n", ";").split(";")),
]


def run(library):
    """The seconds that the calls take, and the calls that compile. Importing is not timed."""
    if library == "jax":
        import jax.numpy as np

        stats = {"compiles": 0}.copy
    else:
        from gluonish import np
        from gluonish.engine import stats
    x, y = onp.random.default_rng(0).uniform(0.1, 0.9, (2, 3, 4))
    data = {"x": x, "y": y, "v": onp.sort(x[0]), "m": x.T @ x + onp.eye(4)}
    start = time.perf_counter()
    names = {name: np.array(values, dtype="float32") for name, values in data.items()}
    names.update(np=np, i=np.array([2, 0, 2], dtype="int32"))
    compiling = []
    for call in CALLS:
        before = stats()["compiles"]
        onp.asarray(eval(call, names))
        if stats()["compiles"] > before:
            compiling.append(call)
    return time.perf_counter() - start, compiling


def in_a_new_process(library):
    command = [sys.executable, "-m", "benchmarks.first_calls", library]
    environment = {**os.environ, "JAX_ENABLE_COMPILATION_CACHE": "false"}
    return json.loads(
        subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    )


def main():
    (ours, compiling), (theirs, _) = in_a_new_process("gluonish"), in_a_new_process("jax")
    print(f"{len(set(CALLS))} different calls: gluonish {ours:.2f} s, JAX {theirs:.2f} s")
    print(f"gluonish is {theirs / ours:.1f} times as fast")
    print("calls that compile:", "; ".join(compiling) or "none")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(run(sys.argv[1])))
    else:
        main()
