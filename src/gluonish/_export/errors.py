"""How a target says that it cannot express something."""

from __future__ import annotations

_IN_PLAIN_WORDS = {
    "cholesky": "a Cholesky decomposition",
    "custom_linear_solve": "the solution of a linear system",
    "eig": "an eigendecomposition",
    "eigh": "an eigendecomposition",
    "erf_inv": "the inverse error function",
    "fft": "a Fourier transform",
    "geqrf": "a QR decomposition",
    "lu": "an LU decomposition",
    "qr": "a QR decomposition",
    "svd": "a singular value decomposition",
    "triangular_solve": "the solution of a triangular system",
}


class InexpressibleError(Exception):
    """The target cannot compute this. The text says why; ``Model.refusal`` adds where."""


def why_refused(primitive: str, target: str) -> str:
    """What to tell the user about an operator that needs a primitive without a rule."""
    if "callback" in primitive:
        return "it runs Python"
    needed = _IN_PLAIN_WORDS.get(primitive, f"the JAX operation {primitive!r}")
    return f"it needs {needed}, which cannot be translated to {target}"
