"""What only Gluon 1.x code asks of blocks and parameters."""
