"""The names of MXNet's back ends for fusing graphs. XLA fuses every graph, so all give the same."""

from __future__ import annotations

from gluonish._core.base.errors import MXNetError, check_choice

BACKENDS = ("MKLDNN", "MKLDNN_QUANTIZE", "ONEDNN", "ONEDNN_QUANTIZE", "static_shape")


def check_backend(backend: object) -> None:
    """Refuse a name that MXNet does not have, such as that of a user's own library."""
    check_choice("backend", backend, BACKENDS, MXNetError)
