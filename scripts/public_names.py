"""Print, as JSON, the public array API of whatever ``import mxnet`` gives.

``coverage.py`` runs this under each real MXNet, and calls ``describe`` on gluonish.
"""

import functools
import inspect
import json

NAMESPACES = {
    "np": "np",
    "np.linalg": "np.linalg",
    "np.random": "np.random",
    "np.ndarray methods": "np.ndarray",
    "npx": "npx",
    "npx.random": "npx.random",
    "npx.image": "npx.image",
    "nd": "nd",
    "nd.random": "nd.random",
    "nd.linalg": "nd.linalg",
    "nd.image": "nd.image",
    "nd.contrib": "nd.contrib",
    "NDArray methods": "nd.NDArray",
    "nd.sparse": "nd.sparse",
    "CSRNDArray methods": "nd.sparse.CSRNDArray",
    "RowSparseNDArray methods": "nd.sparse.RowSparseNDArray",
    "autograd": "autograd",
}


def parameters(function):
    """``[name, kind]`` for each parameter, or None if there is no signature."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[p.name, p.kind.name] for p in found]


def is_withdrawn(mx, name):
    """Whether an ``np`` array only has this classic method in order to refuse it."""
    array = mx.np.ones((2, 2))
    for arguments in ((), (array,)):
        try:
            getattr(array, name)(*arguments)
        except AttributeError as error:
            return "ndarray object has no attribute" in str(error)
        except Exception:
            continue
    return False


def describe(mx):
    """For each namespace and public name in it: the module that defines it, and its parameters."""
    result = {}
    for label, path in NAMESPACES.items():
        namespace = functools.reduce(lambda x, name: getattr(x, name, None), path.split("."), mx)
        result[label] = {}
        for name in dir(namespace):
            if name.startswith("_") or not hasattr(namespace, name):
                continue
            if inspect.ismodule(value := getattr(namespace, name)):
                continue
            result[label][name] = {
                "module": getattr(value, "__module__", None),
                "parameters": None if inspect.isclass(value) else parameters(value),
            }
    return result


if __name__ == "__main__":
    import mxnet

    mxnet.npx.set_np()
    api = describe(mxnet)
    methods = api["np.ndarray methods"]
    for withdrawn in [name for name in methods if is_withdrawn(mxnet, name)]:
        del methods[withdrawn]
    print(json.dumps(api))
