"""What users' code touches: mutable arrays, operator dispatch, the backward pass and capture."""
