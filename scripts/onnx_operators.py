"""Export every operator call that the parity cases make, and compare onnxruntime's results with ours.

    python -m scripts.onnx_operators [OPERATOR ...]

Each call goes out with fixed sizes and with a dynamic one. The script lists the operators that are
refused, and fails if any that is accepted gives another result.
"""

import collections
import itertools
import logging
import sys
import warnings

import numpy as np
import onnx
import onnxruntime

import gluonish
from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.engine import execution
from gluonish._core.ir.call import specialize
from gluonish._core.ir.graph import Graph, Node, constant, placeholder
from gluonish._core.ir.registry import OPERATORS
from gluonish._export.model import Model, Weight
from gluonish._export.onnx import translate
from gluonish._export.sizes import size_at

gluonish.install_as_mxnet("2.0")

from tests.parity.test_registry import calls_by_operator, with_dynamic_axis  # noqa: E402


def model_of(call, data):
    """One call as a model, and its input. The first array is the input, and the others are weights."""
    ports, inputs, weights, feeds = [], {}, {}, {}
    for i, (given, value) in enumerate(zip(call.inputs, data, strict=True)):
        if given.device is None:
            ports.append(constant(value, given, call.device))
            continue
        ports.append(placeholder(given))
        name, value = f"x{i}", np.asarray(value)
        if inputs and given.shape == value.shape:
            weights[ports[-1]] = Weight(name, gluonish.np.array(value, dtype=value.dtype))
        else:
            inputs[name], feeds[name] = ports[-1], value
    graph = Graph([*inputs.values(), *weights], Node.of(call, ports).outputs)
    return Model("call", graph, inputs, weights, None, None, None, {}, {}), feeds


def in_onnxruntime(call, data):
    model, feeds = model_of(call, data)
    proto, arrays = translate(model)
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(x, k) for k, x in arrays.items())
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feeds)


def variants(call):
    """The call itself, and one like it with a dynamic dimension."""
    yield call
    for types, attrs in itertools.islice(with_dynamic_axis(call), 6):
        try:
            dynamic = specialize(call.op, attrs, types, call.device)
        except Exception:
            continue
        pairs = zip(dynamic.inputs, call.inputs, strict=True)
        size = next(n for a, b in pairs for m, n in zip(a.shape, b.shape, strict=True) if m != n)
        shapes = [tuple(size_at(n, {"batch": size}) for n in x.shape) for x in dynamic.outputs]
        if size >= 2 and shapes == [x.shape for x in call.outputs]:
            yield dynamic
        return


def check(call, data):
    """Raise if onnxruntime disagrees. Returns the reason why the call is refused, if it is."""
    expected = [np.asarray(x) for x in execution.run(call, data)]
    for variant in variants(call):
        try:
            results = in_onnxruntime(variant, data)
        except UnsupportedError as error:
            return str(error).splitlines()[1].partition(": ")[2]
        for got, wanted in zip(results, expected, strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (variant, got.shape)
            if wanted.dtype.kind != "f":
                np.testing.assert_array_equal(got, wanted, err_msg=str(variant))
                continue
            tolerance = 4e-3 if wanted.dtype == np.float16 else 1e-5
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(got, wanted, 0, tolerance * largest, err_msg=str(variant))
    return None


def report(calls):
    """Check each call on its data, print a summary, and return how many were wrong."""
    counts, refused = collections.Counter(), collections.defaultdict(set)
    for call, data in calls:
        try:
            reason = check(call, data)
        except Exception as error:
            print(f"WRONG {call} {dict(call.attrs)}\n  {type(error).__name__}: {error}", flush=True)
            counts["wrong"] += 1
            continue
        counts["refused" if reason else "right"] += 1
        if reason:
            refused[reason].add(call.label)
    for reason, labels in sorted(refused.items()):
        print(f"refused, as {reason}: {', '.join(sorted(labels))}")
    print(", ".join(f"{counts[x]} calls {x}" for x in ("right", "refused", "wrong")))
    return counts["wrong"]


def with_data(calls):
    """Each call that has a result, with its inputs. Some cases pass wrong values on purpose."""
    for call, values in calls:
        try:
            data = [value.compute() for value in values]
            execution.run(call, data)
        except MXNetError:
            continue
        yield call, data


def main(names):
    logging.disable()  # the cases provoke warnings on purpose
    warnings.simplefilter("ignore")
    found = calls_by_operator()
    calls = (
        (call, values)
        for name in names or sorted(OPERATORS)
        for call, values in found[OPERATORS[name]].items()
        if not (call.draws or call.writes)
    )
    return int(report(with_data(calls)) > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
