"""The hardware, through XLA: devices, meshes, the compiler, memory and random streams."""
