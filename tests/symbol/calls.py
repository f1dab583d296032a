"""Every classic operator as a Symbol, on the calls that the parity cases make.

Run by MXNet 1.9.1, ``python -m tests.symbol.calls`` rewrites ``calls.json``: a few calls of each
operator, with the names, shapes and dtypes that MXNet's Symbols give for them.
"""

import contextlib
import functools
import json
import os
import sys
from pathlib import Path

import mxnet as mx
import numpy as onp

RECORDED = Path(__file__).with_suffix(".json")
NAMESPACES = ("", "contrib", "linalg", "image", "_internal")
# MXNet shows rrelu's mask as an output, and one of its losses passes an argument that does nothing.
# The private variants of contrib's updates of many weights are not offered.
ODDITIES = ("rrelu", "_internal._multi_", "\"['axis']\", {'function': 'broadcast_maximum'")
MAPS, REGIONS, BOXES, PICTURE = (1, 8, 6, 6), (2, 5), (1, 3, 4), (4, 4, 3)
POOLED = {"pooled_size": (2, 2), "spatial_scale": 1.0}
FILTERS = {"kernel": (1, 1), "num_filter": 2}
# Operators whose cases call them through npx or a layer: (function, shapes of inputs, attributes).
FURTHER = [
    ("CTCLoss", [(5, 2, 4), (2, 2)], {}),
    ("Correlation", [MAPS, MAPS], {}),
    ("ROIPooling", [(2, 8, 6, 6), REGIONS], POOLED),
    ("reshape_like", [(2, 3), (6,)], {}),
    ("softmax_cross_entropy", [(2, 3), (2,)], {}),
    ("contrib.DeformableConvolution", [MAPS, (1, 2, 6, 6), (2, 8, 1, 1), (2,)], FILTERS),
    ("contrib.MultiBoxDetection", [(1, 2, 3), (1, 12), BOXES], {}),
    ("contrib.MultiBoxPrior", [MAPS], {}),
    ("contrib.MultiBoxTarget", [BOXES, (1, 2, 5), (1, 2, 3)], {}),
    ("contrib.ROIAlign", [(2, 8, 6, 6), REGIONS], POOLED),
    ("contrib.box_decode", [BOXES, BOXES], {}),
    ("contrib.box_encode", [(1, 3), (1, 3), BOXES, (1, 2, 4), (4,), (4,)], {}),
    ("contrib.box_iou", [BOXES, (2, 4)], {}),
    ("contrib.interleaved_matmul_encdec_qk", [(3, 1, 4), (2, 1, 8)], {"heads": 2}),
    ("contrib.interleaved_matmul_encdec_valatt", [(2, 1, 8), (2, 3, 2)], {"heads": 2}),
    ("contrib.interleaved_matmul_selfatt_valatt", [(3, 1, 12), (2, 3, 3)], {"heads": 2}),
    ("contrib.round_ste", [(2,)], {}),
    ("contrib.sign_ste", [(2,)], {}),
    ("image.crop", [PICTURE], {"x": 1, "y": 0, "width": 2, "height": 3}),
    ("image.flip_left_right", [PICTURE], {}),
    ("image.flip_top_bottom", [PICTURE], {}),
    ("image.normalize", [(3, 4, 4)], {"mean": 1, "std": 2}),
    ("image.random_flip_left_right", [PICTURE], {}),
    ("image.to_tensor", [PICTURE], {}),
    ("_internal._random_gamma", [], {"shape": 2}),
    ("_internal._random_exponential", [], {"shape": 2}),
    ("_internal._random_poisson", [], {"shape": 2}),
]


def function(root, path):
    for name in path.split("."):
        root = getattr(root, name)
    return root


def arguments(call, make_input):
    """A call's arguments, with ``make_input(name, shape, dtype)`` for each array."""
    inputs = {}

    def filled(x):
        if isinstance(x, dict):
            name = f"x{len(inputs)}"
            inputs[name] = make_input(name, tuple(x["shape"]), x["dtype"])
            return inputs[name]
        return tuple(map(filled, x)) if isinstance(x, list) else x

    return filled(call["args"]), {k: filled(x) for k, x in call["kwargs"].items()}, inputs


def as_symbol(call):
    args, kwargs, _ = arguments(call, lambda name, shape, dtype: mx.sym.var(name))
    with mx.name.NameManager():
        return function(mx.sym, call["function"])(*args, **kwargs)


def observed(call):
    """What a Symbol says of a call before it has arrays."""
    symbol, (_, _, inputs) = as_symbol(call), arguments(call, lambda name, *given: given)
    shapes = {name: shape for name, (shape, _) in inputs.items()}
    dtypes = symbol.infer_type(**{name: dtype for name, (_, dtype) in inputs.items()})[1]
    from_first = symbol.infer_shape_partial(**dict(list(shapes.items())[:1]))
    found = {
        "operator": json.loads(symbol.tojson(False))["nodes"][-1]["op"].removeprefix("_np_"),
        "names": [symbol.list_arguments(), symbol.list_outputs(), symbol.list_auxiliary_states()],
        "shapes": symbol.infer_shape(**shapes)[1],
        "dtypes": [onp.dtype(dtype).name for dtype in dtypes],
        # Whether the first input settles all others, as it does a layer's weights.
        "from the first": [*from_first[0], *from_first[2]],
    }
    if not all(shape and all(shape) for shape in found["from the first"]):
        found["from the first"] = None
    return json.loads(json.dumps(found))


def _plain(x):
    if isinstance(x, mx.nd.NDArray):
        if x.stype != "default" or not x.shape or not x.size or isinstance(x, mx.np.ndarray):
            raise TypeError("only classic dense arrays")
        return {"shape": x.shape, "dtype": onp.dtype(x.dtype).name}
    if isinstance(x, list | tuple):
        return [_plain(item) for item in x]
    return onp.dtype(x).name if isinstance(x, type | onp.dtype) else x


def _spy(path, real, calls):
    @functools.wraps(real)
    def spied(*args, **kwargs):
        result = real(*args, **kwargs)
        with contextlib.suppress(TypeError):
            plain = {k: _plain(x) for k, x in kwargs.items() if k != "out"}
            call = json.loads(json.dumps({"function": path, "args": _plain(args), "kwargs": plain}))
            # Calls with other keywords are the ones that add something.
            calls.setdefault(path, {}).setdefault(repr(sorted(plain)), call)
        return result

    return spied


def main():
    calls = {}
    for space in NAMESPACES:
        arrays, symbols = (getattr(root, space) if space else root for root in (mx.nd, mx.sym))
        for name, real in list(vars(arrays).items()):
            if callable(real) and not isinstance(real, type) and hasattr(symbols, name):
                setattr(arrays, name, _spy(f"{space}.{name}".lstrip("."), real, calls))

    from tests.parity import kit  # after the spies, since cases take functions as they load

    for topic in sorted(set(kit.topics()) - {"symbols", "zoo", "estimator", "data", "kvstore"}):
        for case in kit.load(topic).values():
            is_classic = case.frontend == "nd" and "1.9" in case.dialects
            if is_classic and case.kind in ("function", "script") and not case.reference:
                with contextlib.suppress(Exception):
                    case.run("1.9", with_grad=False)
    mx.npx.reset_np()
    for path, shapes, kwargs in FURTHER:
        call = {"function": path, "args": [{"shape": x, "dtype": "float32"} for x in shapes]}
        calls.setdefault(path, {"": json.loads(json.dumps({**call, "kwargs": kwargs}))})
    # These have cases of their own, a shape that depends on values, and no outputs.
    del calls["Custom"], calls["contrib.boolean_mask"], calls["reset_arrays"]
    rows = []
    for path in sorted(calls):
        usual = (item for item in calls[path].items() if not any(map(repr(item).count, ODDITIES)))
        chosen = sorted(usual, key=lambda item: (len(item[0]), item[0]))
        for _, call in chosen[:1] + chosen[1:][-1:]:
            with contextlib.suppress(Exception):  # not every function of nd makes one operator
                rows.append(json.dumps({**call, "expected": observed(call)}))
    RECORDED.write_text("[\n" + ",\n".join(rows) + "\n]\n")
    print(len(rows), "calls", file=sys.stderr, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
