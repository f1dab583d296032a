"""Check second derivatives through every smooth operator against finite differences of the first.

Run as ``python -m scripts.second_derivatives [OPERATOR...]``. Each operator is tried, in float64, on
one call from the parity cases. The status is 1 if any fails.
"""

import contextlib
import sys
from unittest import mock

import numpy as onp

import gluonish
from gluonish import _ops, autograd, np
from gluonish._core.ir.registry import OPERATORS
from gluonish._core.tracing import array, dispatch

gluonish.install_as_mxnet("2.0")  # the cases are written for `import mxnet`

from tests.parity import kit  # noqa: E402

# JAX differentiates gamma samples by their shape parameter only once.
FIRST_ONLY = {"_npi_beta"}
OFF_THE_KINKS = 3e-3  # cases like ties and zeros, so the point is first moved this far


def calls_on_floats():
    """For each operator from floats to floats: a call, its inputs, and which of them to vary."""
    found, submit = {}, dispatch.submit

    def watch(state, call, inputs, recorded):
        given = inputs[: len(inputs) - bool(call.draws)]
        varied = [
            i for i, x in enumerate(given) if x.type.is_float and (x.is_tracked or not recorded)
        ]
        size = sum(given[i].type.size for i in varied)
        # The largest call that a case known to be smooth differentiates, or the nearest to that.
        merit = (bool(case.grad and case.smooth and recorded), recorded, size)
        is_float = any(x.is_float for x in call.outputs[: call.results])
        if (
            size
            and is_float
            and OPERATORS.get(call.op.name) is call.op
            and merit > found.get(call.op.name, [()])[0]
        ):
            found[call.op.name] = merit, call, given, varied
        return submit(state, call, inputs, recorded)

    # Only the forward passes are wanted, and being deferred, most never even run.
    with (
        mock.patch.object(dispatch, "submit", watch),
        mock.patch.object(autograd, "backward"),
        mock.patch.object(kit, "plain"),
    ):
        for case in (case for topic in kit.topics() for case in kit.load(topic).values()):
            if case.kind == "function" or case.grad:
                gluonish.set_dialect(case.dialects[0])
                with contextlib.suppress(Exception):  # the tests report cases that fail
                    case.run(case.dialects[0])
    gluonish.set_dialect("2.0")
    return found


def in_float64(value):
    """An operator's input as NumPy data, a number or None."""
    if value.type.device is None:
        return value.data
    data = value.to_numpy()
    return data.astype("float64") if value.type.is_float else data


def flat(arrays):
    return onp.concatenate([x.asnumpy().ravel() for x in arrays])


def relative_error(got, wanted):
    return onp.abs(got - wanted).max() / onp.abs(wanted).max(initial=1)


def errors(call, values, varied):
    """The errors of the first and second derivative along one direction, in units of the tolerance."""
    point, generator = [in_float64(value) for value in values], onp.random.default_rng(0)
    directions = {i: generator.uniform(-1, 1, point[i].shape) for i in varied}
    for i in varied:
        if point[i].ndim >= 2 and onp.array_equal(point[i], point[i].swapaxes(-1, -2)):
            directions[i] += directions[i].swapaxes(-1, -2)  # some operators need symmetry
    seeds = [kit.as_array(onp.asarray(directions[i])) for i in varied]
    dtypes = set()

    def differentiate(shift):
        inputs = [kit.as_array(x) if isinstance(x, onp.ndarray) else x for x in point]
        for i in varied:
            inputs[i] = kit.as_array(
                onp.asarray(point[i] + (OFF_THE_KINKS + shift) * directions[i])
            )
            inputs[i].attach_grad()
        variables = [inputs[i] for i in varied]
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
        return loss, autograd.grad(loss, variables, create_graph=shift == 0), variables

    _, first, variables = differentiate(0)
    step, tolerance = (1e-6, 1e-4) if dtypes == {"float64"} else (1e-3, 2e-2)
    above, below = differentiate(step), differentiate(-step)
    slope = (above[0].item() - below[0].item()) / (2 * step)
    yield relative_error(flat(first) @ flat(seeds), slope) / tolerance
    curvature = (flat(above[1]) - flat(below[1])) / (2 * step)
    yield relative_error(flat(autograd.grad(first, variables, seeds)), curvature) / tolerance


def verdict(merit, call, values, varied):
    """``"pass"``, ``"not smooth"``, or what is wrong."""
    orders, is_smooth = errors(call, values, varied), merit[0]
    try:
        is_smooth = next(orders) <= 1 or is_smooth
        if is_smooth:
            error = next(orders)
            return "pass" if error <= 1 else f"off by {error:.2g} times the tolerance"
    except Exception as failure:
        if is_smooth:
            return str(failure).partition("\n")[0]
    return "not smooth"


def main(names):
    _ops.load_all()
    calls, verdicts = calls_on_floats(), {}
    for name in names or sorted(calls.keys() - FIRST_ONLY):
        verdicts[name] = verdict(*calls[name])
        if verdicts[name] not in ("pass", "not smooth"):
            print(f"{name}: {verdicts[name]}; {calls[name][1]} {calls[name][1].attrs}", flush=True)
    rough = [name for name, text in verdicts.items() if text == "not smooth"]
    passed, smooth = list(verdicts.values()).count("pass"), len(verdicts) - len(rough)
    print(f"{passed} of {smooth} smooth operators pass.")
    print("Left out, since their gradient there is not their slope:", *rough)
    print("Left out, since they have only a first derivative:", *FIRST_ONLY)
    return int(passed < smooth)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
