"""The semi-public JAX names that gluonish needs, so that a change in JAX is mended in one place."""

import contextlib
import importlib
import itertools
from typing import Any

import jax
import numpy as np
from jax._src.xla_bridge import backends_are_initialized
from jax.extend.core import (
    ClosedJaxpr,
    InconclusiveDimensionOperation,
    Jaxpr,
    Literal,
    Primitive,
    jaxpr_as_fun,
)
from jax.interpreters import ad, batching, mlir

JaxprEqn = Any  # its variables' shapes and dtypes are hidden from type checkers
config: Any = jax.config  # and so are the options
single_device_sharding: Any = getattr(jax.sharding, "make_single_device_sharding", None) or (
    jax.sharding.SingleDeviceSharding  # its name in older versions
)


def parameters_of(equation: JaxprEqn) -> dict[str, Any]:
    """A primitive's parameters, as the oldest supported JAX names them."""
    if "ft_in" not in equation.params:
        return equation.params
    found = dict(equation.params)
    constants, carried, _ = found.pop("ft_in").unpack()  # of a scan
    del found["ft_out"]
    return {**found, "num_consts": len(constants), "num_carry": len(carried)}


def register_dimension(kind: type, number: type) -> None:
    """Have JAX take a class as it takes its own symbolic dimensions, for a ``number`` such as int."""
    core, dtypes, einsum = (
        importlib.import_module(f"jax._src.{name}") for name in ("core", "dtypes", "numpy.einsum")
    )
    core.pytype_aval_mappings[kind] = lambda _: core.ShapedArray(
        (), np.dtype(number), weak_type=True
    )
    dtypes.register_weak_scalar_type(kind)
    dtypes.python_scalar_types.add(kind)
    dtypes.python_scalar_types_to_dtypes[kind] = np.dtype(number)
    dtypes.register_canonicalize_value_handler(kind, None)

    def contraction_order(*operands: Any, **options: Any) -> Any:
        if sum(hasattr(x, "dtype") for x in operands) > 2:
            rough = [_roughly(x) if hasattr(x, "dtype") else x for x in operands]
            order, _ = einsum.opt_einsum.contract_path(*rough, optimize=options["optimize"])
            options["optimize"] = order
        return einsum._default_poly_einsum_handler(*operands, **options)

    einsum._poly_einsum_handlers[kind] = contraction_order


def _roughly(x: Any) -> jax.ShapeDtypeStruct:
    """With sizes rounded up to powers of 4, so that one order of contraction serves many shapes."""
    shape = [next(4**k for k in itertools.count() if size <= 4**k) for size in x.shape]
    return jax.ShapeDtypeStruct(shape, x.dtype)


def distributed_state() -> Any:
    """``jax.distributed``'s ``client``, ``coordinator_address``, ``process_id`` and the like."""
    return importlib.import_module("jax._src.distributed").global_state


def bind_cpu_collectives(host: str) -> None:
    """Have gloo listen at ``host``, and not wherever the machine's name resolves to."""
    runtime, bridge = map(importlib.import_module, ("jaxlib._jax", "jax._src.xla_bridge"))

    def make_client() -> Any:
        gloo = runtime.make_gloo_tcp_collectives(distributed_state().client, hostname=host)
        return bridge.make_cpu_client(collectives=gloo)

    bridge._backend_factories["cpu"].factory = make_client


def start_cpu_backend() -> None:
    """Add it to those that JAX has started, if JAX_PLATFORMS or another's failure has left it out."""
    bridge: Any = importlib.import_module("jax._src.xla_bridge")
    with bridge._backend_lock:
        if "cpu" not in bridge._backends:
            bridge._backends["cpu"] = bridge._init_backend("cpu")
            bridge._default_backend = bridge._default_backend or bridge._backends["cpu"]


def second_clients() -> dict[str, Any]:
    """By platform, a client that spans the job for each that was made before the job was joined."""
    bridge = importlib.import_module("jax._src.xla_bridge")
    if not backends_are_initialized():
        return {}
    start_cpu_backend()
    alone = [name for name in sorted(bridge._backends) if jax.process_count(name) == 1]
    option = "jax_pjrt_client_create_options"
    usual = getattr(config, option)
    config.update(option, {"preallocate": False})  # the first has reserved a GPU's memory
    try:
        return {client.platform: client for client in map(bridge._init_backend, alone)}
    finally:
        config.update(option, usual)


def copy_between_clients(array: Any, device: Any) -> jax.Array:
    """Copy an array to another client's name for its device. ``device_put`` would cross the host."""
    stream = None
    with contextlib.suppress(jax.errors.JaxRuntimeError):  # a CPU has none
        stream = device.get_stream_for_external_ready_events()
    adopt = importlib.import_module("jaxlib._jax").dlpack_managed_tensor_to_buffer
    return adopt(array.__dlpack__(stream=stream), device, stream, True)


def save_executable(executable: Any) -> Any:
    """A compiled function as data that can be pickled."""
    from jax.experimental import serialize_executable

    return serialize_executable.serialize(executable)


def load_executable(saved: Any, device: Any) -> Any:
    """The compiled function that ``save_executable`` was given."""
    from jax.experimental import serialize_executable

    load: Any = serialize_executable.deserialize_and_load
    return load(*saved, backend=device.client, execution_devices=[device])


def load_lapack() -> None:
    """JAX does this when it lowers a call of LAPACK, and an executable crashes without it."""
    importlib.import_module("jaxlib.lapack").prepare_lapack_call("getrf_ffi", np.float32)


__all__ = [
    "ClosedJaxpr",
    "InconclusiveDimensionOperation",
    "Jaxpr",
    "JaxprEqn",
    "Literal",
    "Primitive",
    "ad",
    "backends_are_initialized",
    "batching",
    "bind_cpu_collectives",
    "config",
    "copy_between_clients",
    "distributed_state",
    "jaxpr_as_fun",
    "load_executable",
    "load_lapack",
    "mlir",
    "parameters_of",
    "save_executable",
    "second_clients",
    "single_device_sharding",
    "start_cpu_backend",
]


def lowering_threads() -> object:
    """The pool of threads that MLIR lowers programs on, or None if this JAX keeps none."""
    from jax._src.interpreters import mlir

    return getattr(mlir, "global_thread_pool", None)


def renew_lowering_threads() -> None:
    """Give a forked child a pool in place of its parent's."""
    if (lost := lowering_threads()) is not None:
        lowering: Any = importlib.import_module("jax._src.interpreters.mlir")
        lowering.global_thread_pool = type(lost)()
