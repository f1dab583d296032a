"""What this installation can do, under the names of MXNet's build options."""

from __future__ import annotations

import collections
import dataclasses

from gluonish._core.base.errors import check_choice
from gluonish._core.base.pickling import versioned
from gluonish._core.runtime.device import num_gpus, num_tpus

__all__ = ["Feature", "Features", "feature_list"]

_ALWAYS = ("XLA", "LAPACK", "DIST_KVSTORE")
_WITH_A_GPU = ("CUDA", "CUDNN", "NCCL")
# Options of MXNet's own C++ build. Old code asks about them, and the answer is no.
_NEVER = (
    "BLAS_APPLE BLAS_ATLAS BLAS_MKL BLAS_OPEN CAFFE CPU_AVX CPU_AVX2 CPU_SSE CPU_SSE2 CPU_SSE3 "
    "CPU_SSE4A CPU_SSE4_1 CPU_SSE4_2 CUDA_RTC CUTENSOR CXX14 DEBUG F16C JEMALLOC "
    "INT64_TENSOR_SIZE MKLDNN ONEDNN OPENCV OPENMP PROFILER SIGNAL_HANDLER SSE TENSORRT TVM_OP"
)


@versioned
@dataclasses.dataclass(frozen=True)
class Feature:
    """One capability, and whether it is there."""

    name: str
    enabled: bool

    def __repr__(self) -> str:
        return f"{'✔' if self.enabled else '✖'} {self.name}"


def feature_list() -> list[Feature]:
    """Every feature. This starts the backend, to look for accelerators."""
    return [
        *(Feature(name, num_gpus() > 0) for name in _WITH_A_GPU),
        Feature("TPU", num_tpus() > 0),
        *(Feature(name, True) for name in _ALWAYS),
        *(Feature(name, False) for name in _NEVER.split()),
    ]


@versioned
class Features(collections.OrderedDict[str, Feature]):
    """The features by name."""

    def __init__(self) -> None:
        super().__init__((feature.name, feature) for feature in feature_list())

    def __repr__(self) -> str:
        return repr(list(self.values()))

    def is_enabled(self, feature_name: str) -> bool:
        """Whether a feature, named in any case, is there."""
        return self[check_choice("feature", feature_name.upper(), self)].enabled
