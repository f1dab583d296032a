import random

import numpy as onp
import pytest

import gluonish as mx
from tests.formats import fuzzing


@pytest.fixture
def samples(tmp_path):
    states = random.getstate(), onp.random.get_state()  # which loading a checkpoint sets
    yield fuzzing.samples(tmp_path)
    random.setstate(states[0])
    onp.random.set_state(states[1])


def test_damaged_files_load_or_are_refused_by_name(samples, tmp_path):
    for name, sample in samples.items():
        (tmp_path / "whole").write_bytes(sample[0])
        sample[1](tmp_path / "whole")
        loaded = [fuzzing.survives(sample, seed, tmp_path / "damaged.bin") for seed in range(40)]
        assert not all(loaded), name


def test_a_file_cut_at_any_byte_is_refused(samples, tmp_path):
    for name in ("one", "safetensors", "pickle", "graph"):
        data, load = samples[name]
        for length in range(0, len(data), 1 + len(data) // 400):
            (tmp_path / "cut.bin").write_bytes(data[:length])
            with pytest.raises(mx.MXNetError, match=r"cannot load .*cut\.bin"):
                load(tmp_path / "cut.bin")
