"""Image operators. Each is written once and runs on JAX arrays or, directly, on NumPy arrays.

The second way is for loaders, where every sample may have a new shape and even tracing costs too
much. There, the ``key`` of a random operator is a NumPy generator.
"""
