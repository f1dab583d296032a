"""The engine's counters, which ``engine.stats()`` reports."""

count = {
    "compiles": 0,
    "cache_loads": 0,
    "kernel_compiles": 0,
    "traces": 0,
    "fused_runs": 0,
    "fused_failures": 0,
    "stepwise_runs": 0,
    "host_ops": 0,
    "xla_ops": 0,
    "collectives": 0,
}
