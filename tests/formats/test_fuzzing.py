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


def test_a_file_cut_at_any_byte_is_refused(samples):
    updater = mx.optimizer.get_updater(mx.optimizer.AdamW())
    loaders = {"pickle": updater.set_states}
    for name in ("one", "safetensors", *loaders):
        data = samples[name][0]
        for length in range(len(data)):
            with pytest.raises(mx.MXNetError, match=r"cut|empty"):
                loaders.get(name, mx.nd.load_frombuffer)(data[:length])
