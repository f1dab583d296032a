"""Tiny random models of each architecture, against what ``transformers`` made of them."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as onp
import onnxruntime
import pytest
from safetensors.numpy import load_file, save_file

import gluonish as mx
from gluonish import autograd, gluon, np
from gluonish.base import MXNetError
from gluonish.gluon.model_zoo import from_pretrained, transformers

FIXTURES = Path(__file__).parents[1] / "fixtures" / "hub"
NAMES = sorted(path.name for path in FIXTURES.iterdir())
DECODERS = "gpt2", "llama", "llama-3", "mistral", "qwen2"
INPUTS = "input_ids", "attention_mask", "token_type_ids", "pixel_values"
SEARCHES = {
    "greedy": {},
    "beams": {"num_beams": 3},
    "short_beams": {"num_beams": 2, "length_penalty": 0.0},
    "long_beams": {"num_beams": 4, "length_penalty": 2.0},
}


def case(name, *args, **options):
    expected = dict(onp.load(FIXTURES / name / "expected.npz"))
    inputs = [np.array(expected[key], expected[key].dtype) for key in INPUTS if key in expected]
    return from_pretrained(FIXTURES / name, *args, **options), inputs, expected


def assert_near(got, expected, tolerance=1e-5):
    got = got.asnumpy() if hasattr(got, "asnumpy") else got
    onp.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * abs(expected).max())


def stored(folder):
    return {key: x for path in folder.glob("*.safetensors") for key, x in load_file(path).items()}


@pytest.mark.parametrize("name", NAMES)
def test_outputs_and_gradients(name):
    model, inputs, expected = case(name)
    assert_near(model(*inputs), expected["output"])
    model.hybridize()
    with autograd.record(train_mode=False):
        loss = ((output := model(*inputs)) ** 2).sum()
    loss.backward()
    assert_near(output, expected["output"])
    # PyTorch gives the padding token's row no gradient, and only the padding's outputs depend on it.
    if output.ndim == 2 or name in DECODERS:
        squares = [(x.grad() ** 2).sum().item() for x in model.collect_params().values()]
        assert sum(squares) ** 0.5 == pytest.approx(expected["gradient_norm"], rel=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_it_saves_what_transformers_did(name, tmp_path):
    from_pretrained(FIXTURES / name).save_pretrained(tmp_path / "new")
    ours, theirs = stored(tmp_path / "new"), stored(FIXTURES / name)
    assert ours.keys() == theirs.keys()
    assert all(onp.array_equal(ours[key], x) for key, x in theirs.items())
    for file in (FIXTURES / name).glob("*config.json"):
        assert json.loads((tmp_path / "new" / file.name).read_text()) == json.loads(
            file.read_text()
        )


@pytest.mark.parametrize("name", DECODERS)
def test_generation_gives_its_tokens(name):
    model, (ids, mask), expected = case(name)
    model.hybridize(name != "llama-3")
    for search, options in SEARCHES.items():
        rows = [row[row >= 0].tolist() for row in expected[search]]
        assert model.generate(ids, 10, attention_mask=mask, **options) == rows, search
    assert model.generate(ids[1, :2].tolist(), 10, **options) == rows[1]


@pytest.mark.parametrize("name", ["gpt2", "mistral"])
def test_padding_at_the_start(name):
    model, (ids, mask), expected = case(name)
    shifted = [np.roll(x[2:3], 4, 1) for x in (ids, mask)]
    assert_near(model(*shifted)[0, 4:], expected["output"][2, :5])


@pytest.mark.parametrize(
    "name",
    ["bert-sequenceclassification", "roberta-maskedlm", "gpt2", "mistral", "vit-classification"],
)
def test_exports(name, tmp_path):
    model, inputs, expected = case(name)
    model.hybridize()
    model(*inputs)
    names = [f"x{i}" for i in range(len(inputs))]
    axes = None if "vit" in name else {x: {0: "batch", 1: "steps"} for x in names}
    smaller = [x[:2] if "vit" in name else x[:2, :6] for x in inputs]
    wanted = model(*smaller).asnumpy()
    path = model.export(tmp_path / "m", format="onnx", input_names=names, dynamic_axes=axes)
    feed = {key: x.asnumpy() for key, x in zip(names, smaller, strict=True)}
    assert_near(onnxruntime.InferenceSession(path).run(None, feed)[0], wanted)
    graph, parameters = model.export(tmp_path / "m", inputs=inputs, input_names=names)
    assert_near(gluon.SymbolBlock.imports(graph, names, parameters)(*inputs), expected["output"])


def test_skipping_the_padding_changes_no_real_token():
    model, (ids, mask, types), expected = case("bert")
    real = expected["output"] * expected["attention_mask"][..., None]
    assert_near(model.skip_padding()(ids, mask, types), real)
    mean = real.sum(1) / expected["attention_mask"].sum(1, keepdims=True)
    model, shapes = from_pretrained(FIXTURES / "bert", "mean"), []
    forward = model.layers[0].forward
    model.layers[0].forward = lambda x, *rest: shapes.append(x.shape) or forward(x, *rest)
    assert_near(model(ids, mask, types), mean)
    with model.watch("layers.0") as seen:
        assert_near(model(ids, mask, types), mean)
    assert shapes == [(3, 9, 8), seen.outputs["layers.0"].shape] == [(3, 9, 8), (5, 9, 8)]


@pytest.mark.parametrize("seed", range(8))
def test_packing_takes_any_mask(seed):
    random = onp.random.default_rng(seed)
    mask = random.random((7, 12)) < random.random((7, 1)) ** 2
    mask[:, 0] |= seed > 1
    ids, mask = np.array(random.integers(0, 23, mask.shape)), np.array(mask, "int32")
    model = from_pretrained(FIXTURES / "bert-sequenceclassification")
    assert_near(model(ids, mask), model.skip_padding(False)(ids, mask).asnumpy())


def test_a_new_head_learns_and_is_saved(tmp_path):
    mx.random.seed(0)
    model, inputs, _ = case("roberta-maskedlm", num_labels=4)
    labels, loss_of = np.array([0, 1, 2, 3, 1]), gluon.loss.SoftmaxCrossEntropyLoss()
    model.hybridize()
    trainer = gluon.Trainer(model.collect_params(), "adam", {"learning_rate": 0.005})
    for _ in range(200):
        with autograd.record(train_mode=False):
            loss = loss_of(model(*inputs), labels)
        loss.backward()
        trainer.step(len(labels))
    model.save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["architectures"], len(config["id2label"])) == (
        ["RobertaForSequenceClassification"],
        4,
    )
    for again in (
        from_pretrained(tmp_path),
        from_pretrained(str(tmp_path), num_labels=4),
        pickle.loads(pickle.dumps(model)),
    ):
        assert again(*inputs).argmax(1).tolist() == labels.tolist()


def test_the_body_under_a_head():
    whole, inputs, _ = case("distilbert-tokenclassification")
    body, *_ = case("distilbert-tokenclassification", "features")
    assert_near(whole.classifier(body(*inputs)), whole(*inputs).asnumpy())


def test_adapters_are_merged_in_what_is_saved(tmp_path):
    model, inputs, expected = case("gpt2")
    gluon.lora.add(model, "key_proj|up_proj", 2)
    for parameter in model.collect_params(".*lora.up").values():
        parameter.set_data(np.random.normal(size=parameter.shape))
    model.save_pretrained(tmp_path)
    tuned = model(*inputs).asnumpy()
    assert abs(tuned - expected["output"]).max() > 0.1
    assert_near(from_pretrained(tmp_path)(*inputs), tuned)


def test_a_new_head_is_saved_with_the_adapters(tmp_path):
    (model, inputs, _), (other, *_) = (case("roberta-maskedlm", num_labels=3) for _ in range(2))
    gluon.lora.add(model, "query_proj")
    gluon.lora.save(model, tmp_path / "a.safetensors")
    gluon.lora.load(other, tmp_path / "a.safetensors")
    assert (model.pooler.weight.grad_req, model.norm.gamma.grad_req) == ("write", "null")
    assert_near(other(*inputs), model(*inputs).asnumpy())


def test_a_model_from_its_settings_alone():
    model = transformers.Llama(
        json.loads((FIXTURES / "llama" / "config.json").read_text()), "causal-lm"
    )
    model.initialize()
    assert model.tokens.weight.data().std().item() == pytest.approx(0.02, rel=0.2)
    assert len(model.generate([1, 2], 3)) == 3


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_other_dtypes(dtype, tmp_path):
    model, (ids, mask), expected = case("llama", dtype=dtype)
    assert_near(model(ids, mask).astype("float32"), expected["output"], 0.1)
    assert len(model.generate([4, 5], 3, eos_token_id=[])) == 3
    model.save_pretrained(tmp_path)
    assert {x.dtype.name for x in stored(tmp_path).values()} == {dtype}
    assert_near(from_pretrained(tmp_path)(ids, mask), expected["output"], 0.1)


def edited(name, tmp_path, **settings):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    config = json.loads((folder / "config.json").read_text()) | settings
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("bert", {"model_type": "t5"}, "'t5'"),
        ("bert", {"architectures": ["BertForMultipleChoice"]}, "BertForMultipleChoice"),
        ("bert", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("bert", {"hidden_act": "quick_gelu"}, "hidden_act"),
        ("bert", {"auto_map": {"AutoModel": "own.Model"}}, "auto_map"),
        ("bert", {"num_hidden_layers": 10**9}, "num_hidden_layers"),
        ("bert", {"num_hidden_layers": 1}, r"encoder\.layer\.1\..* has no place"),
        ("bert", {"num_hidden_layers": 3}, r"encoder\.layer\.2\..* is missing"),
        ("bert", {"vocab_size": 10**7}, r"has the shape \(23, 8\)"),
        ("bert", {"hidden_size": "8"}, "hidden_size"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
        ("llama", {"rope_scaling": {"rope_type": "yarn"}}, "rope_type"),
        ("llama", {"rope_scaling": {"type": "dynamic"}}, "rope_type"),
        ("llama", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("llama", {"tie_word_embeddings": False}, "lm_head.weight is missing"),
        ("qwen2", {"use_sliding_window": True}, "use_sliding_window"),
    ],
)
def test_what_is_not_implemented_is_named(name, settings, message, tmp_path):
    with pytest.raises(MXNetError, match=message):
        from_pretrained(edited(name, tmp_path, **settings))


def test_bad_files(tmp_path):
    folder = edited("qwen2", tmp_path)
    index = folder / "model.safetensors.index.json"
    next(folder.glob("*.safetensors")).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(MXNetError, match=r"cannot read model-.*\n.*\n.*git lfs"):
        from_pretrained(folder)
    index.write_text(json.dumps({"weight_map": {"a": "../model.safetensors"}}))
    with pytest.raises(MXNetError, match="not beside it"):
        from_pretrained(folder)
    index.unlink()
    with pytest.raises(MXNetError, match=r"\.bin files"):
        from_pretrained(folder)
    (folder / "config.json").write_text("{")
    with pytest.raises(MXNetError, match=r"config\.json.*line 1"):
        from_pretrained(folder)
    with pytest.raises(MXNetError, match="no folder"):
        from_pretrained(tmp_path / "absent")


def test_the_names_in_older_files(tmp_path):
    folder = edited("bert", tmp_path)
    renamed = {
        f"bert.{key}".replace("LayerNorm.weight", "LayerNorm.gamma").replace(
            "LayerNorm.bias", "LayerNorm.beta"
        ): x
        for key, x in stored(folder).items()
    }
    save_file(
        renamed | {"bert.embeddings.position_ids": onp.arange(16)}, folder / "model.safetensors"
    )
    _, inputs, expected = case("bert")
    assert_near(from_pretrained(folder)(*inputs), expected["output"])


@pytest.mark.parametrize(
    ("name", "call", "message"),
    [
        ("bert", lambda net: net(np.array([[1, 23]])), "tokens 0 to 22, and got 23"),
        ("bert", lambda net: net(np.ones((1, 17))), "positions 0 to 15, and got 16"),
        ("bert", lambda net: net(np.ones(3)), "batch, steps"),
        ("bert", lambda net: net(np.ones((2, 3)), np.ones((2, 4))), "attention_mask"),
        ("distilbert-maskedlm", lambda net: net(*[np.ones((2, 3))] * 3), "no token types"),
        ("vit", lambda net: net(np.ones((1, 8, 8, 3))), "batch, 3, 8, 8"),
        ("gpt2", lambda net: net.generate([1] * 20, 5), "at most 24 tokens"),
        ("gpt2", lambda net: net.generate([1, 50], 5), "tokens 0 to 22, and got 50"),
        ("gpt2-features", lambda net: net.generate([1], 5), "gives features"),
    ],
)
def test_bad_inputs(name, call, message):
    with pytest.raises(MXNetError, match=message):
        print(call(from_pretrained(FIXTURES / name)))
