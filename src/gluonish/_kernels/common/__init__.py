"""What many kernels share: planning turns, strided axes, epilogues, and moving floats."""
