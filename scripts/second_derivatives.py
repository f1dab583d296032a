"""Check second derivatives through every smooth operator against finite differences of the first.

Run as ``python -m scripts.second_derivatives [OPERATOR...]``. Each operator is tried, in float64, on
the largest call that the parity cases differentiate. The status is 1 if any fails.
"""

import contextlib
import sys
from unittest import mock

import numpy as onp

import gluonish
from gluonish import _ops, autograd, np
from gluonish._core import array
from gluonish._core.registry import OPERATORS

gluonish.install_as_mxnet("2.0")  # the cases are written for `import mxnet`

from tests.parity import kit  # noqa: E402


def differentiated_calls():
    """For each operator: a call, the data of its inputs, and which of them gradients flow to."""
    found, submit = {}, array.submit

    def watch(state, call, inputs, recorded):
        if recorded and OPERATORS.get(call.op.name) is call.op:
            inputs_only = inputs[: len(inputs) - bool(call.draws)]
            varied = [i for i, x in enumerate(inputs_only) if x.is_tracked and x.type.is_float]
            size = sum(inputs[i].type.size for i in varied)
            if any(x.is_float for x in call.outputs) and size > found.get(call.op.name, [0])[0]:
                found[call.op.name] = size, call, list(inputs_only), varied
        return submit(state, call, inputs, recorded)

    # Only the forward passes are wanted, and being deferred, most never even run.
    with (
        mock.patch.object(array, "submit", watch),
        mock.patch.object(autograd, "backward"),
        mock.patch.object(kit, "plain"),
    ):
        for topic in kit.topics():
            for case in kit.load(topic).values():
                if case.grad and case.smooth:
                    gluonish.set_dialect(case.dialects[0])
                    with contextlib.suppress(Exception):  # the tests report cases that fail
                        case.run(case.dialects[0])
    gluonish.set_dialect("2.0")
    return {name: entry[1:] for name, entry in found.items()}


def in_float64(value):
    """An operator's input as NumPy data, a number or None."""
    if value.type.device is None:
        return value.data
    data = value.to_numpy()
    return data.astype("float64") if value.type.is_float else data


def relative_error(call, values, varied):
    """How far a Hessian-vector product is from the change in the gradient, and what is allowed."""
    point, generator = [in_float64(value) for value in values], onp.random.default_rng(0)
    directions = {i: generator.uniform(-1, 1, point[i].shape) for i in varied}
    for i in varied:
        if point[i].ndim >= 2 and onp.array_equal(point[i], point[i].swapaxes(-1, -2)):
            directions[i] += directions[i].swapaxes(-1, -2)  # some operators need symmetry
    dtypes = set()

    def gradients(shift):
        moved = [
            onp.asarray(x + shift * directions[i]) if i in varied else x
            for i, x in enumerate(point)
        ]
        inputs = [kit.as_array(x) if isinstance(x, onp.ndarray) else x for x in moved]
        for i in varied:
            inputs[i].attach_grad()
        gluonish.random.seed(0)
        with autograd.record():
            results = kit.leaves(array.invoke(call.op, *inputs, **call.attrs))
            floats = {path: y for path, y in results.items() if y._type.is_float}
            dtypes.update(y.dtype.name for y in floats.values())
            # The sine makes even a linear operator's pullback depend on the inputs.
            loss = sum(
                (np.sin(y) * kit.as_array(kit.head_gradient(path, y))).sum()
                for path, y in floats.items()
            )
            variables = [inputs[i] for i in varied]
            return variables, autograd.grad(loss, variables, create_graph=shift == 0)

    variables, first = gradients(0)
    seeds = [kit.as_array(onp.asarray(directions[i])) for i in varied]
    products = onp.concatenate(
        [x.asnumpy().ravel() for x in autograd.grad(first, variables, seeds)]
    )
    step, allowed = (1e-6, 1e-4) if dtypes == {"float64"} else (1e-3, 2e-2)
    above, below = (
        onp.concatenate([x.asnumpy().ravel() for x in gradients(s)[1]]) for s in (step, -step)
    )
    differences = (above - below) / (2 * step)
    return onp.abs(products - differences).max() / onp.abs(differences).max(initial=1), allowed


def main(names):
    _ops.load_all()
    calls, failures = differentiated_calls(), 0
    chosen = names or sorted(calls)
    for name in chosen:
        try:
            error, allowed = relative_error(*calls[name])
            problem = None if error <= allowed else f"off by {error:.2g}"
        except gluonish.MXNetError as failure:
            problem = str(failure).partition("\n")[0]
        if problem:
            failures += 1
            print(f"{name}: {problem}; {calls[name][0]}", flush=True)
    print(f"{len(chosen) - failures} of {len(chosen)} operators pass.")
    if not names:
        print("No smooth case differentiates:", *sorted(set(OPERATORS) - set(calls)))
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
