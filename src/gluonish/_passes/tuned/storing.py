"""Telling XLA which values to keep in memory."""

from __future__ import annotations

import jax

# XLA computes a cheap value again in each loop that reads it, and merges a reshape into the loop
# before it, which then divides to find every index. A barrier prevents both.
stored = jax.lax.optimization_barrier
