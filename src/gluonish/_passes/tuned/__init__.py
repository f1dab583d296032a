"""Operators tuned for XLA on a CPU, for float32 images whose channels come last.

XLA is fast there at matrix products, at dense convolutions and at elementwise loops whose innermost
axis is long. It is slow at much that its own derivatives use, so these bring their pullbacks.
They can be differentiated again, in reverse mode.
"""
