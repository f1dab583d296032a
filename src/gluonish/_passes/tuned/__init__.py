"""Operators that run on the CPU's kernels, each with its gradient. They have no second derivatives."""
