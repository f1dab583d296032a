"""Attention, softmaxes, LayerNorm and recurrent sweeps."""
