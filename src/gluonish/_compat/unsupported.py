"""The names that MXNet has and gluonish does not, by reason.

Errors quote this table, and ``docs/compatibility.md`` lists it. Each entry maps a module or a class,
by its path below ``mxnet``, to names in it. In a module's, ``*`` is a wildcard. What holds for the
operators of arrays holds for those of Symbols.
"""

from __future__ import annotations

import fnmatch

_QUANTIZED = "quantize* requantize intgemm_*"
_AMP_GRAPHS = """
    convert_model convert_symbol convert_bucketing_module warn_if_model_exists
    list_loss_output_functions list_lp16_fp32_ops list_lp16_use_fp32_params list_widest_type_cast
"""

REASONS: dict[str, dict[str, str]] = {
    "Quantization to int8 is not written yet; export to ONNX and quantize that.": {
        "contrib": "quantization",
        "ndarray": "quantized_*",
        "ndarray.contrib": f"{_QUANTIZED} dequantize calibrate_entropy",
        "numpy_extension": f"{_QUANTIZED} contrib_quantize* contrib_calibrate_entropy",
    },
    "Importing ONNX is not written yet; run the file with onnxruntime.": {
        "contrib.onnx": "import_model import_to_gluon onnx2mx",
    },
    "Mixed precision applies to blocks; use `amp.init` or `amp.convert_hybrid_block`.": {
        "amp": f"{_AMP_GRAPHS} lists",
        "contrib.amp": f"{_AMP_GRAPHS} lists",
    },
    "There is no parameter server: every worker of `gluonish launch` trains.": {
        "": "kvstore_server",
        "kvstore": "kvstore_server KVStoreServer Horovod BytePS horovod byteps",
        "profiler": "set_kvstore_handle",
    },
    "XLA compiles the kernels; write your own with `interop` or `operator.CustomOp`.": {
        "": "rtc library tvmop space cuda torch th",
        "contrib": "tensorrt",
        "util": "get_max_supported_compute_capability get_rtc_compile_opts set_flush_denorms",
    },
    "It belongs to MXNet's C library, and gluonish has none.": {
        "": "api container cython",
        "base": "_LIB check_call *Handle c_* ctypes2* mx_*int* mx_float*",
        "dlpack": "DLContext DLDataType DL*Tensor ndarray_*",
        "io": "MXDataIter RandomSampler SequentialSampler ThreadedDataLoader",
        "libinfo": "find_*",
        "operator": "get_all_registered_operators* get_operator_arguments",
        "runtime": "get_branch get_commit_hash",
    },
    "Machinery from inside MXNet, which has no counterpart here.": {
        "": "*_doc np_symbol numpy_dispatch_protocol numpy_op_*",
        "ndarray": "register gen_*",
        "ndarray.contrib": "backward_*",
        "optimizer": "Test",
        "util": "wrap_np_* wrap_data_api_* wrap_sort_functions np_ufunc_legal_option dtype_from_number",
    },
}

MODULES = {module for names in REASONS.values() for module in names}


def names_in(owner: str) -> dict[str, str]:
    """The listed names or patterns of a module or class, with their reasons."""
    return {name: why for why, names in REASONS.items() for name in names.get(owner, "").split()}


def reason(owner: str, name: str) -> str | None:
    """Why ``name`` is missing from a module or class; None if it is not listed."""
    listed = names_in(owner).items()
    return next((why for pattern, why in listed if fnmatch.fnmatchcase(name, pattern)), None)
