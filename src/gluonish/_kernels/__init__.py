"""CPU kernels for float32, written in Python and compiled by LLVM for the processor at hand.

``language`` is what they are written in, and ``runtime`` compiles and runs them. The other packages
hold the kernels, as functions of arrays that may be JAX's tracers or NumPy's.
"""
