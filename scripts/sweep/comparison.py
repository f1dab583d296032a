"""How our answer to a call differs from MXNet's."""

import re

import numpy as onp

from scripts.sweep import calls

RANDOM = re.compile(r"random\b|random_|sample_|shuffle|[dD]ropout|_poisson|empty")


def difference(call, answer):
    """A kind of difference and its details, or None if we give what MXNet gave."""
    ours = calls.run(call, answer["grad"])
    if isinstance(ours, str):
        return "refused", ours
    if ours.keys() != answer["results"].keys():
        return "structure", f"{list(ours)} for {list(answer['results'])}"
    has_values = answer["repeats"] and not RANDOM.search(call.function)
    for path, (kind, wanted) in answer["results"].items():
        found_kind, found = ours[path]
        is_forwarded = kind in ("number", "numpy")  # by MXNet to NumPy, where we give an array
        if kind != found_kind and not is_forwarded:
            return "class", f"{path} is {found_kind} for {kind}"
        if "text" in (kind, found_kind):
            continue
        for trait in ("shape",) if is_forwarded else ("shape", "dtype"):
            if getattr(found, trait) != getattr(wanted, trait):
                return trait, f"{path} has {getattr(found, trait)} for {getattr(wanted, trait)}"
        is_gradient = "grad" in path
        is_absent = is_gradient and not wanted.any()  # MXNet gives zeros where it has none
        if has_values and not is_absent and not _is_close(found, wanted, call):
            with onp.printoptions(precision=4, threshold=8, edgeitems=4, linewidth=200):
                details = f"{path} is {found.ravel()} for {wanted.ravel()}"
            return "gradient" if is_gradient else "value", details
    return None


def _is_close(found, wanted, call):
    tolerance = 2e-2 if "float16" in f"{call}{wanted.dtype}" else 1e-3
    found, wanted = found.astype("float64"), wanted.astype("float64")
    return onp.allclose(found, wanted, tolerance, tolerance, equal_nan=True)
