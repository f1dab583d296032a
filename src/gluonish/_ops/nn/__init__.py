"""The neural operators."""
