"""Modules that 0.1.0 pickled, which held a ``SymbolBlock`` and a ``Trainer``."""

from __future__ import annotations

import logging
from typing import Any


def restore(module: Any, old: dict[str, Any], kind: Any) -> None:
    """Take ``module``, a blank instance of ``kind``, through the steps that the old one took."""
    vars(module).update({name: x for name, x in old.items() if name not in _REPLACED})
    kind.__init__(
        module,
        old["_symbol"],
        old["data_names"],
        old["label_names"],
        old["logger"] or logging,
        old["_devices"],
        fixed_param_names=old["_fixed"],
        state_names=old["_state_names"],
        compression_params=old["_compression"],
    )
    module._preload_opt_states = old["_states_file"]
    module._arg_params, module._aux_params = old["_loaded"] or (None, None)
    if old["binded"]:
        parameters = old["_block"]._parameters()
        shapes = old["data_shapes"], old["label_shapes"]
        requests = {name: parameters[name].grad_req for name in module._param_names}
        kind.bind(module, *shapes, old["for_training"], old["inputs_need_grad"], grad_req=requests)
        module._parameters.assign({name: x._reduce() for name, x in parameters.items()})
        module._exec_group.set_states(old["_states"])
    module.params_initialized = old["params_initialized"]
    if old["optimizer_initialized"]:
        optimizer = old["_optimizer"]
        kind.init_optimizer(module, optimizer=optimizer)
        (module._updater or module._kvstore._updater).states = old["_trainer"]._updaters[0].states
        module._rekey_states()
        if module._update_on_kvstore:
            counts = optimizer._all_index_update_counts[0]
            counts |= {module._param_names[i]: count for i, count in counts.items()}


_REPLACED = ("_block", "_trainer", "_loaded", "_types", "_inputs", "_outputs", "_states", "_passes")
