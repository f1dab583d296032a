"""The ``nd.*_update`` operators."""

from mxnet import nd

from tests.parity.cases.optimizers import NEW, is_legacy
from tests.parity.kit import BOTH, Cases, normal, uniform

cases = Cases(frontend="nd", dialects=BOTH, hybrid=False)
COMMON = {"wd": 0.3, "rescale_grad": 0.7, "clip_gradient": 0.5}
INPUTS = normal(3, 2), normal(3, 2), uniform(0.5, 1, 3, 3, 2)


def single(function, states, required, options, is_mixed=False):
    """Once at the defaults into a new array, and once with everything set, in place."""

    def script(hybridize, weight, grad, stored):
        state = [stored[i] * 0.45 for i in range(states)]
        if is_mixed:
            state.append(weight.copy())
            weight, grad = weight.astype("float16"), grad.astype("float16")
        first = function(weight, grad.copy(), *state, **required)
        function(weight, grad.copy(), *state, **{**required, **options}, out=weight)
        return first, weight, state

    return script


def either_spelling(function):
    def call(*arrays, **options):
        old = {"rho": "gamma1", "momentum": "gamma2"} if is_legacy() else {}
        return function(*arrays, **{old.get(name, name): x for name, x in options.items()})

    return call


RATE, MOMENTUM = {"lr": 0.1}, {"momentum": 0.8, **COMMON}
BETAS = {"beta1": 0.7, "beta2": 0.8, "epsilon": 0.1}
RMS = {"rho": 0.8, "epsilon": 0.1, "clip_weights": 0.9, **COMMON}
GUARDED = {"rescale_grad": 0.7, "lr": 0.1, "eta": 0.5}, {**BETAS, "wd": 0.3, "clip_gradient": 0.5}
SINGLE = {
    "sgd_update": (0, RATE, COMMON),
    "sgd_mom_update": (1, RATE, MOMENTUM),
    "nag_mom_update": (1, RATE, MOMENTUM),
    "signsgd_update": (0, RATE, COMMON),
    "signum_update": (1, RATE, {**MOMENTUM, "wd_lh": 0.2}),
    "adam_update": (2, RATE, {**BETAS, **COMMON}),
    "ftml_update": (3, {**RATE, "t": 2}, {**BETAS, "wd": 0.3, "clip_grad": 0.5}),
    "ftrl_update": (2, RATE, {"lamda1": 0.2, "beta": 0.5, **COMMON}),
    "mp_sgd_update": (0, RATE, COMMON, True),
    "mp_sgd_mom_update": (1, RATE, MOMENTUM, True),
    "mp_nag_mom_update": (1, RATE, MOMENTUM, True),
}
for name, arguments in SINGLE.items():
    cases.script(name, single(getattr(nd, name), *arguments), *INPUTS)
cases.script("rmsprop_update", single(either_spelling(nd.rmsprop_update), 1, RATE, RMS), *INPUTS)
cases.script(
    "rmspropalex_update",
    single(either_spelling(nd.rmspropalex_update), 3, RATE, {**RMS, "momentum": 0.7}),
    *INPUTS,
)


def contrib(name):
    return lambda *arrays, **options: getattr(nd.contrib, name)(*arrays, **options)


for rule, dialects in (("adamw", BOTH), ("adabelief", NEW)):
    for prefix in ("", "mp_"):
        name = f"{prefix}{rule}_update"
        script = single(contrib(name), 2, *GUARDED, is_mixed=bool(prefix))
        cases.script(name, script, *INPUTS, dialects=dialects)


def skipped(hybridize, weight, grad, state):
    for factor in (0, float("nan"), float("inf")):
        nd.contrib.adamw_update(
            weight, grad, state[0], state[1], nd.array([factor]), 1, 1, out=weight
        )
    return weight, state


def by_rows(hybridize, weight, grad, state):
    grad[1] = 0
    grad, history = grad.tostype("row_sparse"), state[0, :, :1].copy()
    options = {"lr": 0.1, "rescale_grad": 0.7, "clip_gradient": 0.5, "epsilon": 0.1}
    nd.contrib.group_adagrad_update(weight, grad, history, out=weight, **options)
    nd.sparse.sgd_mom_update(weight, grad, state[1], lr=0.1, **MOMENTUM, out=weight)
    sparse, total = weight.tostype("row_sparse"), state[2].tostype("row_sparse")
    nd.sparse.adagrad_update(sparse, grad, total, out=sparse, **options)
    return weight, history, state[1], sparse, total


def lamb_phases(hybridize, weight, grad, state):
    mean, var, half, master = state[0], state[1], weight.astype("float16"), weight.copy()
    first = nd.lamb_update_phase1(weight, grad, mean, var, t=2, wd=0.0)
    # MXNet rounds the rescaled gradient to float16 here, so the factor is one that is exact.
    options = {**BETAS, **COMMON, "rescale_grad": 0.5, "t": 3, "bias_correction": False}
    second = nd.mp_lamb_update_phase1(half, grad.astype("float16"), mean, var, master, **options)
    norms = weight.norm(), second.norm()
    return (
        (first, second, state),
        nd.lamb_update_phase2(weight, first, *norms, lr=0.1, lower_bound=5),
        nd.mp_lamb_update_phase2(half, second, *norms, master, lr=0.1, upper_bound=0.5),
        master,
    )


def multi_sgd(hybridize, weight, grad, state):
    results = []
    for prefix in ("multi_", "preloaded_multi_"):
        for name in ("sgd", "sgd_mom", "mp_sgd", "mp_sgd_mom"):
            dtype = "float16" if "mp" in name else "float32"
            groups = [
                [
                    w.astype(dtype),
                    g.astype(dtype),
                    *[m.copy()] * ("mom" in name),
                    *[w.copy()] * ("mp" in name),
                ]
                for w, g, m in zip(weight[:2], grad, state[0], strict=False)
            ]
            arrays, options = (
                [x for group in groups for x in group],
                {"lrs": [0.1, 0.2], "wds": [0.3, 0]},
            )
            if prefix != "multi_":
                arrays, options = arrays + [nd.array(x) for x in options.values()], {}
            options.update({"momentum": 0.8} if "mom" in name else {}, clip_gradient=0.5)
            function = getattr(nd, f"{prefix}{name}_update")
            function(*arrays, **options, num_weights=2, out=[group[0] for group in groups])
            results.append([[group[0], *group[2:]] for group in groups])
    return results


def multi(rule, **options):
    def script(hybridize, weight, grad, state):
        results = []
        weight = weight.astype("float16").astype("float32")  # MXNet may take its norm from either
        for prefix, dtype in (("multi_", "float32"), ("multi_mp_", "float16")):
            lists = [weight.astype(dtype), grad.astype(dtype), state[0], state[1]]
            lists = [[x[i].copy() for i in range(2)] for x in lists + [weight] * ("mp" in prefix)]
            function = getattr(nd.contrib, f"{prefix}{rule}_update")
            function(*lists, lrs=[0.1, 0.2], wds=[0.3, 0.0], out=lists[0], **BETAS, **options)
            # 1.9's float32 copies under LAMB stray from 2.0's by a float16 rounding of the step.
            end = 4 if rule == "lamb" and is_legacy() else None
            results.append([lists[0], *lists[2:end]])
        return results

    return script


def lars_and_reset(hybridize, rows):
    rows[1, 0] = 0
    rates = nd.multi_lars(*rows, eta=0.5, eps=0.1, rescale_grad=0.7)
    cleared = [rows[0].copy(), rows[1:].copy()]
    nd.reset_arrays(*cleared, num_arrays=2)
    return rates, cleared


cases.script("adamw_update/skipped", skipped, *INPUTS)
cases.script("by_rows", by_rows, *INPUTS)
cases.script("lamb_phases", lamb_phases, *INPUTS)
cases.script("multi_sgd", multi_sgd, *INPUTS)
SCALED = {"rescale_grad": 0.5, "clip_gradient": 0.5}  # exact in float16, as above
cases.script("multi_adamw", multi("adamw", etas=[0.5, 2.0], **SCALED), *INPUTS)
cases.script(
    "multi_adabelief", multi("adabelief", etas=[0.5, 2.0], **SCALED), *INPUTS, dialects=NEW
)
cases.script("multi_lamb", multi("lamb", step_count=[1, 3], upper_bound=1, **SCALED), *INPUTS)
cases.script("multi_lans", multi("lans", step_count=[1, 3], **SCALED), *INPUTS, dialects=NEW)
cases.script("multi_lars", lars_and_reset, uniform(0.5, 1, 4, 3))
cases.error("no_rate", lambda weight: nd.sgd_update(weight, weight), normal(2))
cases.error("shapes", lambda a, b: nd.sgd_update(a, b, lr=1), normal(2), normal(3))
