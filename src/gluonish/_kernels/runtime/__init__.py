"""Compiling kernels, keeping their code, and running them on a pool of threads."""

from gluonish._kernels.runtime.launch import InPlace, Many, Out, Slice, kernel, only_if
from gluonish._kernels.runtime.pool import threads
from gluonish._kernels.runtime.replay import Replay
from gluonish._kernels.runtime.startup import obstacle

__all__ = ["InPlace", "Many", "Out", "Replay", "Slice", "kernel", "obstacle", "only_if", "threads"]
