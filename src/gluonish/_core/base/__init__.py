"""What every part needs: errors, thread state, the dialect, counters, files and JAX's internals."""
