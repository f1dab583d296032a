"""Products of matrices and tensors, over one micro-kernel."""
