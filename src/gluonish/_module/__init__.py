"""The modules, which train Symbols: loops on top, and one executor for each device below."""
