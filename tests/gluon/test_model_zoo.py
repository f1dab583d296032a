import hashlib
import sys

import pytest

from gluonish import np
from gluonish.gluon.model_zoo import _timm, vision


@pytest.fixture(autouse=True)
def _no_mirror(monkeypatch):
    monkeypatch.delenv("MXNET_GLUON_REPO", raising=False)


@pytest.mark.parametrize("file", ["mobilenet0.25-{}.params", "mobilenet0.25.params"])
def test_pretrained_weights_come_from_mxnet_home(file, tmp_path, monkeypatch):
    saved = vision.mobilenet0_25(classes=3)
    saved.initialize()
    saved.hybridize()
    saved(np.ones((1, 3, 8, 8)))  # settles the shapes; nobody reads it, so nothing runs
    (tmp_path / "models").mkdir()
    saved.save_parameters(path := tmp_path / "saved")
    path.rename(tmp_path / "models" / file.format(hashlib.sha1(path.read_bytes()).hexdigest()[:8]))
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    loaded = vision.get_mobilenet(0.25, pretrained=True, classes=3)
    assert loaded.output.weight.data().tolist() == saved.output.weight.data().tolist()


def test_without_weights_the_error_names_the_file(tmp_path):
    with pytest.raises(ValueError, match=r"resnet50_v1-0aee57f9\.params"):
        vision.resnet50_v1(pretrained=True, root=tmp_path)


def test_a_file_that_does_not_match_its_name_is_refused_and_kept(tmp_path):
    (path := tmp_path / "resnet18_v1-a0666292.params").write_bytes(b"other")
    with pytest.raises(ValueError, match=r"(?s)damaged.*rename it to resnet18_v1\.params"):
        vision.resnet18_v1(pretrained=True, root=tmp_path)
    assert path.read_bytes() == b"other"


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match="pip install huggingface-hub"):
        vision.resnet18_v1(pretrained=True, root=tmp_path)
    assert "timm/resnet18" in capsys.readouterr().err


def test_timms_names_map_onto_ours():
    names = {
        "conv1.weight": "features.0.weight",
        "bn1.bias": "features.1.beta",
        "layer1.1.conv2.weight": "features.4.1.body.3.weight",
        "layer4.0.bn1.running_var": "features.7.0.body.1.running_var",
        "layer2.0.downsample.1.weight": "features.5.0.downsample.1.gamma",
        "fc.bias": "output.bias",
    }
    assert {theirs: _timm.our_name(theirs) for theirs in names} == names
    assert set(names.values()) <= vision.resnet18_v1().collect_params().keys()


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"squeezenet1\.1"):
        vision.get_model("resnet19")
