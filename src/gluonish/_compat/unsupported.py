"""The names that MXNet has and gluonish does not, by reason.

Errors quote this table, and ``docs/compatibility.md`` lists it. Each entry maps a module, by its
path below ``mxnet``, to names in it, where ``*`` is a wildcard. What holds for the
operators of arrays holds for those of Symbols.
"""

from __future__ import annotations

import fnmatch

_DLPACK = "DLContext DLDataType DL*Tensor DeleterFunc PyCapsuleDestructor dl_managed_*"

REASONS: dict[str, dict[str, str]] = {
    "It exposes the layouts of the library intgemm; use `contrib.quantization.quantize_weights`.": {
        "ndarray.contrib": "intgemm_*",
        "numpy_extension": "intgemm_*",
    },
    "It is 2.0's spelling of a step in a quantized graph; 1.9's operators are in `nd.contrib`.": {
        "ndarray": "quantized_*",
        "ndarray.contrib": "quantized_reshape quantized_transpose",
        "numpy_extension": "quantized_* requantize contrib_quantize* contrib_calibrate_entropy",
    },
    "It is a step of MXNet's own converter or calibration; call the public function.": {
        "contrib.onnx": "get_model_metadata_ import_model_ import_to_gluon_",
        "contrib.onnx.onnx2mx": "import_onnx",
        "contrib.quantization": "combine_histogram",
    },
    "Convert each bucket's Symbol with `amp.convert_symbol`, or use `amp.init`.": {
        "amp": "convert_bucketing_module",
        "contrib.amp": "convert_bucketing_module",
    },
    "There is no parameter server: every worker of `gluonish launch` trains.": {
        "profiler": "set_kvstore_handle profiler_kvstore_handle",
    },
    "That library's binding links to MXNet's C library; use the store `dist_sync`.": {
        "kvstore": "Horovod BytePS horovod byteps",
    },
    "It compiles or loads kernels for MXNet's C library; use `interop` or `operator.CustomOp`.": {
        "": "rtc library tvmop space cuda torch th",
        "contrib": "tensorrt",
        "util": "get_max_supported_compute_capability get_rtc_compile_opts",
    },
    "It calls MXNet's C library, prepares such a call, or describes that library.": {
        "": "api container cython ndarray_doc numpy_op_*",
        "base": """
            _LIB check_call c_* ctypes2* mx_float_p MXCallbackList c2pyerror get_last_ffi_error
            add_fileline_to_docstring
        """,
        "dlpack": _DLPACK,
        "gluon.data.dataloader": "ConnectionWrapper Queue SimpleQueue *_loop_v1 re*_ndarray",
        "io": "RandomSampler SequentialSampler ThreadedDataLoader",
        "libinfo": "find_*",
        "ndarray": f"""
            {_DLPACK} check_boolean_array_dimension get_indexing_dispatch_code get_oshape_of_*
            indexing_key_expand_implicit_axes
        """,
        "ndarray.contrib": "backward_*",
        "operator": "c_int_p",
        "runtime": "get_branch get_commit_hash",
    },
}

MODULES = {module for names in REASONS.values() for module in names}


def names_in(module: str) -> dict[str, str]:
    """The listed names or patterns of a module, with their reasons."""
    return {name: why for why, names in REASONS.items() for name in names.get(module, "").split()}


def reason(module: str, name: str) -> str | None:
    """Why ``name`` is missing from a module; None if it is not listed."""
    listed = names_in(module).items()
    return next((why for pattern, why in listed if fnmatch.fnmatchcase(name, pattern)), None)
