"""Where the operators of MXNet 1.9 and 2.0 differ."""

from __future__ import annotations

from collections.abc import Mapping

# 1.9 gives these the prefix ``_np_``.
RENAMED_IN_2_0 = {
    f"_np_{name}": f"_npi_{name}"
    for name in """
    all any atleast_1d atleast_2d atleast_3d copy cumsum diag diagflat diagonal dot max min moveaxis
    prod roll squeeze sum trace transpose
    """.split()  # noqa: SIM905
}
_RENAMED = {
    **RENAMED_IN_2_0,
    "_contrib_DeformableConvolution": "_npx_deformable_convolution",
    "_contrib_ModulatedDeformableConvolution": "_npx_modulated_deformable_convolution",
}
_NAMES = {"2.0": _RENAMED, "1.9": {new: old for old, new in _RENAMED.items()}}
_NEWER_BINARY = """
    bitwise_left_shift bitwise_right_shift floor_divide fmax fmin fmod gcd logaddexp logical_and
    logical_or logical_xor
""".split()  # noqa: SIM905
_NEWER_NUMPY = """
    advanced_indexing advanced_indexing_multiple cross fill_diagonal full interp kron laplace
    linspace lstsq matrix_rank matrix_rank_none_tol qr repeat repeats rollaxis tri tril_indices triu
""".split()  # noqa: SIM905
_LACKS = {
    "1.9": {
        *(f"_npi_{name}" for name in _NEWER_NUMPY),
        *(
            f"_npi_{pattern.format(name)}"
            for name in _NEWER_BINARY
            for pattern in ("{}", "{}_scalar", "r{}_scalar")
        ),
        *(f"_contrib_sldwin_atten_{name}" for name in ("context", "mask_like", "score")),
        *"""
        _contrib_dynamic_reshape _image_random_crop _image_random_resized_crop _npx_index_add
        _npx_index_update _random_binomial _sample_binomial _sample_categorical digamma log_sigmoid
        masked_log_softmax masked_softmax mish
        """.split(),  # noqa: SIM905
    },
    "2.0": {
        "BatchNorm_v1",
        "Convolution_v1",
        "Pooling_v1",
        "_contrib_SparseEmbedding",
        "_contrib_ifft",
        "_contrib_quantize_asym",
        "_contrib_quantized_rnn",
        "_scatter_elemwise_div",
        "_scatter_minus_scalar",
        "_scatter_plus_scalar",
    },
}


def spelt(op: str, attrs: Mapping[str, str], version: str) -> tuple[str, dict[str, str]]:
    """An operator and its attributes as ``version`` has them, if it has."""
    op, attrs = _NAMES[version].get(op, op), dict(attrs)
    keys = {}
    if op == "_npi_around":
        keys["decimal"] = "decimals"
    elif op == "_npi_pad":
        keys = dict.fromkeys(
            ["constant_value", "constant_values"], "constant_value" + "s" * (version == "2.0")
        )
    elif op == "_npi_concatenate":
        keys = dict.fromkeys(["axis", "dim"], "dim" if version == "2.0" else "axis")
    elif op == "_npi_cholesky" and attrs.get("lower") == "True":
        del attrs["lower"]
    elif op in ("_npi_hstack", "_npi_dstack"):
        attrs.pop("dim", None)
    elif op in ("_npi_hsplit", "_npi_dsplit"):
        attrs["axis"] = "1" if op == "_npi_hsplit" else "2"
    elif op == "_sample_multinomial" and version == "2.0" and "get_prob" in attrs:
        op = "_sample_categorical"
    return op, {keys.get(key, key): text for key, text in attrs.items()}


def has(op: str, attrs: Mapping[str, str], version: str) -> bool:
    """Whether ``version`` computes this operator, as it spells it, with these attributes."""
    if op == "Activation" and version == "1.9":
        return attrs.get("act_type") not in ("log_sigmoid", "mish")
    if op.startswith("_onnx_"):
        return False
    return op not in _LACKS[version] and not (
        op == "_npi_cholesky" and version == "1.9" and "lower" in attrs
    )
