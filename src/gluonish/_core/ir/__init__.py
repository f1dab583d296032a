"""What a computation is, before anything runs: types, operators, calls, graphs and derivatives."""
