"""Damages good files at random, and checks that each loads or is refused by name.

``test_fuzzing.py`` tries a few seeds, and ``scripts/fuzz.py`` very many.
"""

import io
import json
import random
import warnings
import zipfile
from pathlib import Path

import gluonish as mx
from tests.formats import mxnet_programs as programs
from tests.formats.recorded import files

NUMBERS = [0, 1, 2, 3, -1, -2, 33, 255, 2**16, 2**31 - 1, 2**31, 2**32, 2**40, 2**62, -(2**63)]
TEXTS = ["", "null", "None", "True", "()", "(0,)", "(-1, 2)", "(1, 2, 3, 4)", "1e999", "\ud800"]
TEXTS += ["BatchNorm", "_foreach", "Custom", "load", "__class__", '["a", {}]', *map(str, NUMBERS)]
VALUES = [None, True, 0.5, [], {}, [[]], [0, 0], *NUMBERS, *TEXTS]


def damaged_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        length = rng.choice([1, 2, 4, 8, 32])
        match rng.randrange(6):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[other : other + length]
            case 3:
                number = rng.choice(NUMBERS).to_bytes(32, "little", signed=True)
                data[at : at + length] = number[:length]
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)


def damaged_json(text, rng):
    """Still JSON, with one value replaced or dropped."""
    root = json.loads(text)
    places, pending = [], [root]
    while pending:
        nest = pending.pop()
        for key in list(nest) if isinstance(nest, dict) else range(len(nest)):
            places.append((nest, key))
            if isinstance(nest[key], dict | list):
                pending.append(nest[key])
    (nest, key), (other, other_key) = rng.choice(places), rng.choice(places)
    match rng.randrange(5):
        case 0:
            del nest[key]
        case 1:
            nest[key] = json.loads(json.dumps(other[other_key]))
        case _:
            nest[key] = rng.choice(
                TEXTS if isinstance(nest[key], str) and rng.random() < 0.8 else VALUES
            )
    return json.dumps(root).encode()


def damaged_member(data, rng):
    """An archive with right checksums, so that the damage reaches what is behind them."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if "manifest.npy" in members and rng.random() < 0.7:
        text = damaged_json(members["manifest.npy"].partition(b"\n")[2], rng)
        programs.onp.save(file := io.BytesIO(), programs.onp.frombuffer(text, "u1"))
        members["manifest.npy"] = file.getvalue()
    else:
        name, other = rng.choice(list(members)), rng.choice(list(members))
        members[name] = members[other] if rng.random() < 0.2 else damaged_bytes(members[name], rng)
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", rng.choice([0, zipfile.ZIP_DEFLATED])
    ) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return file.getvalue()


def damaged(data, rng):
    if rng.random() < 0.7:
        if data.startswith(b"PK"):
            return damaged_member(data, rng)
        if data.startswith(b"{"):
            return damaged_json(data, rng)
        if data[8:10] == b'{"':  # safetensors
            end = 8 + int.from_bytes(data[:8], "little")
            header = damaged_json(data[8:end], rng)
            return len(header).to_bytes(8, "little") + header + data[end:]
    return damaged_bytes(data, rng)


def load_graph(path):
    symbol = mx.sym.load(path)
    return symbol.list_inputs(), symbol.list_outputs()


def load_states(optimizer):
    return lambda path: programs.Run(optimizer, {}).trainer.load_states(path)


def load_checkpoint(path):
    run = programs.Run("adam", {})
    mx.checkpoint.load(path, dict(zip("ab", run.parameters, strict=True)), run.trainer)


def samples(folder):
    """By name: a good file's bytes, and the function that loads it in the 2.0 dialect."""
    old, new = files("1.9"), files("2.0")
    run = programs.Run("adam", {"lr_scheduler": mx.lr_scheduler.FactorScheduler(2, base_lr=0.001)})
    run.train()
    run.trainer.save_states(folder / "states")
    mx.checkpoint.save(folder / "ckpt", dict(zip("ab", run.parameters, strict=True)), run.trainer)
    programs.network().save_parameters(folder / "a.safetensors")
    return {
        **{name: (new[name], mx.nd.load) for name in ("v3", "one", "npz", "sparse npz")},
        "sparse": (old["sparse"], mx.nd.load),
        "parameters": (old["parameters"], programs.load_network),
        "safetensors": ((folder / "a.safetensors").read_bytes(), programs.load_network),
        "pickle": (new["adamw.states"], load_states("adamw")),
        "pickled scheduler": (new["MultiFactorScheduler.states"], load_states("sgd")),
        "states": ((folder / "states").read_bytes(), load_states("adam")),
        "checkpoint": ((folder / "ckpt").read_bytes(), load_checkpoint),
        "graph": (old["symbol.json"], load_graph),
        "np graph": (new["symbol.json"], load_graph),
    }


def survives(sample, seed, path: Path):
    """Whether the sample, damaged by this seed, loads. Any other end than a named error raises."""
    data, load = sample
    path.write_bytes(damaged(data, random.Random(seed)))
    try:
        with warnings.catch_warnings(action="ignore"):
            load(path)
    except mx.MXNetError as error:
        if path.name not in str(error):
            raise
        return False
    return True
