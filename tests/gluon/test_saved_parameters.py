import io
import struct
import zipfile

import numpy as onp
import pytest

import gluonish as mx
from gluonish import gluon, nd, np, npx
from gluonish.gluon import nn


def network(*widths, initialize=True):
    net = nn.HybridSequential()
    net.add(*(nn.Dense(width) for width in widths))
    if initialize:
        net.initialize()
        net(np.ones((1, 3)))
    return net


def outputs(net):
    return net(np.ones((1, 3))).tolist()


def test_an_uninitialized_network_loads_what_another_saved(tmp_path):
    saved, loaded = network(4, 2), network(4, 2, initialize=False)
    saved.save_parameters(tmp_path / "модель.params")
    loaded.load_parameters(tmp_path / "модель.params", ctx=mx.cpu(0))
    assert outputs(loaded) == outputs(saved)


def test_loading_writes_into_the_arrays_of_a_hybridized_network(tmp_path):
    saved, loaded = network(2), network(2)
    loaded.hybridize()
    held, _ = loaded[0].weight.data(), outputs(loaded)
    saved.save_parameters(tmp_path / "p")
    loaded.load_parameters(tmp_path / "p")
    assert held.tolist() == saved[0].weight.data().tolist()
    assert outputs(loaded)[0] == pytest.approx(outputs(saved)[0])


def test_the_bytes_are_mxnets_v2_records(tmp_path, dialect):
    block = gluon.Block()
    block.a = gluon.Constant([1, 2])
    block.initialize()
    block.save_parameters(tmp_path / "p")
    assert (tmp_path / "p").read_bytes() == bytes.fromhex(
        "1201000000000000 0000000000000000 0100000000000000 c9fa93f9 00000000 01000000"
        "0200000000000000 01000000 00000000 00000000 0000803f 00000040"
        "0100000000000000 0100000000000000 61"
    )


def test_a_mismatch_lists_everything_and_changes_nothing(tmp_path):
    network(4, 5).save_parameters(tmp_path / "p")
    net = network(4, 2, 7)
    before = outputs(net)
    with pytest.raises(AssertionError, match=r"(?s)missing.*2.bias.*2.weight.*1.weight: its shape"):
        net.load_parameters(tmp_path / "p")
    assert outputs(net) == before


def test_the_options_let_missing_extra_and_other_dtypes_through():
    net, ones = network(1), {"arg:0.bias": onp.ones(1)}
    with pytest.raises(AssertionError, match="cast_dtype=True"):
        net.load_dict(ones, allow_missing=True)
    with pytest.raises(ValueError, match="ignore_extra=True"):
        net.load_dict({**ones, "other": onp.ones(1)}, allow_missing=True, cast_dtype=True)
    net.load_dict({**ones, "other": onp.ones(1)}, None, True, True, True)
    assert (net[0].bias.data().dtype, net[0].bias.data().item()) == ("float32", 1)
    net.load_dict(ones, allow_missing=True, cast_dtype=True, dtype_source="saved")
    assert net[0].bias.data().dtype == "float64"


def test_any_one_path_of_a_shared_parameter_will_do(tmp_path):
    saved, loaded = network(3, 3), network(3, 3)
    for net in (saved, loaded):
        net[1].share_parameters(net[0].collect_params())
    saved.save_parameters(tmp_path / "p", deduplicate=True)
    assert sorted(npx.load(tmp_path / "p")) == ["1.bias", "1.weight"]
    loaded.load_parameters(tmp_path / "p")
    assert outputs(loaded) == outputs(saved)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("no space left")

    (tmp_path / "p").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        network(2).save_parameters(tmp_path / "p")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("p", b"old")]


DTYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"


@pytest.mark.parametrize("save", [npx.save, lambda path, arrays: npx.savez(path, **arrays)])
def test_every_dtype_and_shape_comes_back(save, tmp_path):
    arrays = {dtype: np.arange(6).reshape(2, 3).astype(dtype).T for dtype in DTYPES.split()}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 2))}
    save(tmp_path / "f", arrays)
    described = lambda found: {k: (x.dtype, x.shape, x.tolist()) for k, x in found.items()}  # noqa: E731
    assert described(npx.load(tmp_path / "f")) == described(arrays)


def test_numpys_own_files_load(tmp_path):
    data = onp.asfortranarray(onp.arange(6, dtype=">i4").reshape(2, 3))
    onp.savez_compressed(tmp_path / "a.npz", data=data)
    onp.save(tmp_path / "a.npy", data)
    assert npx.load(tmp_path / "a.npz")["data"].tolist() == data.tolist()
    assert npx.load(tmp_path / "a.npy").tolist() == data.tolist()


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("mxnet_legacy/legacy_ndarray.v0", 6),
        ("mtcnn/det1-0001.params", 13),
        ("sagemaker_tiny/model-0000.params", 2),
        ("sockeye/params.best.mx", 33),
    ],
)
def test_files_that_real_mxnet_wrote_load(name, count, shared):
    assert len(nd.load(shared / "files" / name)) == count


@pytest.mark.parametrize("save", [nd.save, lambda path, arrays: npx.savez(path, **arrays)])
def test_a_file_cut_or_damaged_at_any_byte_is_refused_or_read(save, tmp_path):
    save(tmp_path / "f", {"a": nd.ones((2, 2)), "s": nd.eye(2).tostype("csr")})
    whole = (tmp_path / "f").read_bytes()
    for position in range(len(whole)):
        with pytest.raises(mx.MXNetError, match="cannot load the buffer"):
            nd.load_frombuffer(whole[:position])
        try:
            nd.load_frombuffer(whole[:position] + b"\xff" + whole[position + 1 :])
        except mx.MXNetError as error:
            assert "cannot load the buffer" in str(error) or "too long" in str(error)


def pickled_npz():
    file = io.BytesIO()
    onp.savez(file, a=onp.array([print]))
    return file.getvalue()


def inflating_npz():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.npy", b"")
        archive.infolist()[0].file_size = 2**31
    return file.getvalue()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (struct.pack("<3QIiiq3i", 0x112, 0, 1, 0xF993FAC9, 0, 1, 2**40, 1, 0, 0), "cut short"),
        (pickled_npz(), "only numbers"),
        (inflating_npz(), "limit"),
        (None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_by_name_and_cause(contents, cause, tmp_path):
    if contents is not None:
        (tmp_path / "net.params").write_bytes(contents)
    with pytest.raises(mx.MXNetError, match=f"net.params.*{cause}"):
        network(1).load_parameters(tmp_path / "net.params")
