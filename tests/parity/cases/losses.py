"""``gluon.loss``, but for CTC. 2.0 is asked on ``np`` arrays, and 1.9 on ``nd`` ones."""

import numpy as onp
from mxnet.gluon import loss as L

from tests.parity.kit import BOTH, Cases, integers, normal, uniform

cases = Cases(grad=True)


def add(name, function, *inputs, **options):
    cases.function(name, function, *inputs, **options)
    legacy = {"frontend": "nd", "dialects": ("1.9",), "hybrid": False, "smooth": False}
    cases.function(f"{name}/nd", function, *inputs, **{**options, **legacy})


def distances(pred, label, weight):
    return [
        [
            make()(pred, label),
            make(weight=0.3, batch_axis=1)(pred, label, weight),
            make(batch_axis=-1)(pred, label.reshape(-1)),
            make()(pred.reshape(-1), label.reshape(-1, 1)),
        ]
        for make in (L.L2Loss, L.L1Loss, L.HuberLoss, lambda **kw: L.HuberLoss(0.4, **kw))
    ]


def softmax(pred, classes, spread, weight):
    return (
        L.SoftmaxCrossEntropyLoss()(pred, classes),
        L.SoftmaxCELoss()(pred[0], classes[0].astype("float32")),
        L.SoftmaxCELoss(weight=2.0)(pred, classes.reshape(3, 2, 1), weight),
        L.SoftmaxCELoss(from_logits=True, batch_axis=1)(pred, classes),
        L.SoftmaxCELoss(axis=1)(pred.transpose((0, 2, 1)), classes),
        L.SoftmaxCELoss(sparse_label=False)(pred, spread, weight),
        L.SoftmaxCELoss(axis=1, sparse_label=False, from_logits=True)(pred, spread),
        L.KLDivLoss()(pred, spread),
        L.KLDivLoss(from_logits=False, axis=1, weight=0.5, batch_axis=2)(pred, spread, weight),
    )


def binary(pred, probability, label, weight, pos_weight):
    signed = label * 2 - 1
    return (
        L.SigmoidBinaryCrossEntropyLoss()(pred, label),
        L.SigmoidBCELoss(weight=2.0)(pred, label, weight, pos_weight),
        L.SigmoidBCELoss(from_sigmoid=True)(probability, label, weight),
        L.SigmoidBCELoss(from_sigmoid=True, batch_axis=1)(probability, label, None, pos_weight),
        L.HingeLoss()(pred, signed),
        L.HingeLoss(0.5, 2.0, 1)(pred, signed, weight),
        L.SquaredHingeLoss()(pred, signed),
        L.SquaredHingeLoss(0.5, 2.0, 1)(pred, signed, weight),
        L.LogisticLoss()(pred, signed),
        L.LogisticLoss(0.5, 1, "binary")(pred, label, weight),
    )


def extremes(pred, label):
    return (
        L.SigmoidBCELoss()(pred * 1000 - 500, label),
        L.SigmoidBCELoss(from_sigmoid=True)(pred, label),
        L.SoftmaxCELoss()(pred * 1e4, label[:, 0]),
        L.KLDivLoss()(pred, label),
    )


def embeddings(a, b, c, label, weight):
    return (
        L.TripletLoss()(a, b, c),
        L.TripletLoss(3, 0.5, 1)(a, b, c),
        L.CosineEmbeddingLoss()(a, b, label),
        L.CosineEmbeddingLoss(2.0, margin=-0.4)(a, c, label, weight),
        L.SDMLLoss()(a, b),
        L.SDMLLoss(0.1)(a, c),
    )


def counts(pred, target, weight):
    return (
        L.PoissonNLLLoss()(pred, target),
        L.PoissonNLLLoss(0.5, from_logits=False)(pred, target, weight, 0.1),
    )


def kinks(pred, label):
    return L.L1Loss()(pred, label), L.HingeLoss()(pred, label), L.HuberLoss()(pred, label)


def floats(*rows):
    return onp.array(rows, "float32")


weights = uniform(0.5, 2, 3, 1, 1)
add("distances", distances, normal(3, 2, 4), normal(3, 2, 4), weights)
# Labels outside 0..3 are clipped.
add("softmax", softmax, normal(3, 2, 4), integers(-1, 6, 3, 2), uniform(0.1, 1, 3, 2, 4), weights)
add(
    "binary",
    binary,
    normal(3, 4),
    uniform(0.1, 0.9, 3, 4),
    uniform(0, 1, 3, 4),
    uniform(0.5, 2, 3, 1),
    uniform(0.5, 2, 1, 4),
)
add("extremes", extremes, floats([0, 1], [1, 0]), floats([1, 0], [1, 0]), grad=False)
add(
    "embeddings",
    embeddings,
    *[normal(5, 3)] * 3,
    floats(1, -1, -1, 0, 1),
    uniform(0.5, 2, 5, 1),
    grad=(0, 1, 2, 4),
)
add("counts", counts, uniform(0.2, 2, 3, 4), uniform(0.3, 4, 3, 4), uniform(0.5, 2, 3, 1))
add(
    "counts in full",
    lambda pred, target: L.PoissonNLLLoss(compute_full=True, batch_axis=1)(pred, target),
    normal(3, 4),
    uniform(0.3, 4, 3, 4),
    grad=False,  # 1.9 cannot record it
)
add("kinks", kinks, floats(1, 2, 0, -1), floats(1, 1, 0, -1), smooth=False)

cases.function(
    "weighted triplets",
    lambda a, b, c, weight: L.TripletLoss(5)(a, b, c, weight),
    *[normal(4, 2)] * 3,
    uniform(0.5, 2, 4),
)
cases.function(
    "dtypes",
    lambda x, y: [
        (L.L2Loss()(x.astype(dtype), y.astype(dtype)), L.SoftmaxCELoss()(x.astype(dtype), y[:, 0]))
        for dtype in ("float16", "float64")
    ],
    normal(3, 2),
    integers(0, 2, 3, 2),
    grad=False,
    frontend="nd",
    dialects=("1.9",),  # 2.0 rounds every loss to float32
)
cases.function(
    "mixed dtypes",
    lambda x, y: [
        L.L2Loss()(x.astype(pred), y.astype(label))
        for pred, label in [
            ("float32", "float64"),
            ("float32", "int64"),
            ("float16", "float32"),
            ("float16", "float16"),
        ]
    ],
    integers(-3, 3, 3, 2),
    integers(0, 2, 3, 2),
    grad=False,
    hybrid=False,
)
cases.function(
    "helpers",
    lambda x, w: (L._batch_mean(L._apply_weighting(x, 2, w), 0), L._batch_sum(x, 1)),
    normal(3, 2),
    normal(3, 1),
)
cases.function(
    "full Poisson at zero",  # MXNet gives NaN
    lambda pred, target: L.PoissonNLLLoss(compute_full=True)(pred, target),
    floats(0, 0, 0),
    floats(0, 1, 2),
    grad=(0,),
    reference=lambda pred, target: onp.array([1, 1, -1 + onp.log(4 * onp.sqrt(4 * onp.pi))]),
)
cases.script(
    "repr",
    lambda _: [
        repr(x) for x in (L.L2Loss(), L.SoftmaxCELoss(weight=2, batch_axis=1), L.SDMLLoss())
    ],
    dialects=BOTH,
    hybrid=False,
)
cases.error("label count", lambda x, y: L.L2Loss()(x, y), normal(2, 3), normal(2, 2))
cases.error("one-hot as sparse", lambda x: L.SoftmaxCELoss()(x, x), normal(2, 3))
cases.error("label_format", lambda: L.LogisticLoss(label_format="0/1"))
