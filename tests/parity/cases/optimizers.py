"""Twenty steps of every optimizer, the schedulers, and the Trainer's bookkeeping."""

import mxnet as mx
import numpy as onp
from mxnet import autograd, gluon, lr_scheduler, nd, optimizer

from tests.parity.kit import BOTH, Cases, normal

cases = Cases(frontend="nd", dialects=BOTH, hybrid=False)
STEPS = 20
NEW, OLD = ("2.0",), ("1.9",)


def is_legacy():
    version = mx.get_dialect() if hasattr(mx, "get_dialect") else mx.__version__
    return version.startswith("1")


def parameter(values, name="weight", devices=None, **options):
    result = gluon.Parameter(name, shape=values.shape, dtype=values.dtype, **options)
    result.initialize(ctx=devices)
    result.set_data(values if is_legacy() else values.as_np_ndarray())
    return result


def backward(parameters, grads):
    """Give the parameters these gradients, times the number of each copy."""
    pairs = [
        (data, (grad if is_legacy() else grad.as_np_ndarray()).copyto(data.ctx) * (copy + 1))
        for each, grad in zip(parameters, grads, strict=True)
        for copy, data in enumerate(each.list_data())
    ]
    with autograd.record():
        losses = [data * grad for data, grad in pairs]
    autograd.backward(losses)


def schedule():
    return lr_scheduler.CosineScheduler(25, base_lr=0.05, final_lr=0.01, warmup_steps=3)


def loaded(name, options):
    """Decay, clipping, rescaling and a scheduler together."""
    decay = {} if name == "groupadagrad" else {"wd": 0.3}
    return {
        "clip_gradient": 0.4,
        "rescale_grad": 0.7,
        "lr_scheduler": schedule(),
        **decay,
        **options,
    }


def trained(name, options, is_loaded):
    def script(hybridize, weights, grads):
        multipliers = {"lr_mult": 0.5, "wd_mult": 2.0} if is_loaded else {}
        parameters = [parameter(weights[0]), parameter(weights[1], "bias", **multipliers)]
        trainer = gluon.Trainer(parameters, name, loaded(name, options) if is_loaded else options)
        for step in range(STEPS):
            backward(parameters, grads[step])
            trainer.step(2)
        # LBSGD keeps its sums in the states here, and elsewhere in MXNet.
        states = [] if name == "lbsgd" else trainer._updaters[0].states[1]
        return [x.data() for x in parameters], states, trainer.optimizer.num_update

    return script


def called(name, options, stype, weight_stype="default"):
    """Through an Updater, with multipliers by name. A different row is absent from each gradient."""

    def script(hybridize, weights, grads):
        names = {0: "a_weight", 1: "a_bias"}
        made = optimizer.create(name, param_idx2name=names, **loaded(name, options))
        made.set_lr_mult({"a_bias": 0.5})
        updater = optimizer.get_updater(made)
        weights = [x.copy().tostype(weight_stype) for x in weights]
        for step, pair in enumerate(grads.asnumpy()):
            if step:  # 1.9's Adamax would make NaN of a row that has only ever had zeros
                pair[:, step % 3] = 0
            for index, grad in enumerate(pair):
                updater(index, nd.array(grad).tostype(stype), weights[index])
        return weights

    return script


INPUTS = normal(2, 3, 2), normal(STEPS, 2, 3, 2)
MOMENTUM = {"momentum": 0.8}
# For each optimizer: its dialects, and what to set when everything else is set.
OPTIMIZERS = {
    "sgd": (BOTH, MOMENTUM),
    "nag": (BOTH, MOMENTUM),
    "signum": (BOTH, {"wd_lh": 0.1}),
    "dcasgd": (BOTH, {"lamda": 0.5}),
    "adam": (BOTH, {"beta1": 0.8, "beta2": 0.9, "epsilon": 0.01}),
    "adamw": (NEW, {"epsilon": 0.01}),
    "adabelief": (NEW, {"epsilon": 0.01}),
    "adamax": (BOTH, {"beta2": 0.9}),
    "nadam": (BOTH, {"schedule_decay": 0.1, "epsilon": 0.01}),
    "ftml": (BOTH, {"epsilon": 0.01}),
    "adagrad": (BOTH, {}),
    "groupadagrad": (BOTH, {}),
    "adadelta": (BOTH, {"rho": 0.8, "epsilon": 0.01}),
    "rmsprop": (BOTH, {"epsilon": 0.01, "clip_weights": 1.0}),
    "ftrl": (BOTH, {"lamda1": 0.3, "beta": 0.5}),
    "lamb": (BOTH, {"lower_bound": 2.0, "upper_bound": 2.5}),
    "lans": (NEW, {"lower_bound": 2.0, "upper_bound": 2.5}),
    "lars": (BOTH, {"eta": 0.5, **MOMENTUM}),
    "lbsgd": (OLD, MOMENTUM),
}
for name, (dialects, options) in OPTIMIZERS.items():
    cases.script(f"{name}/defaults", trained(name, {}, False), *INPUTS, dialects=dialects)
    cases.script(f"{name}/loaded", trained(name, options, True), *INPUTS, dialects=dialects)
    # MXNet refuses AdaGrad's decay with sparse gradients. Its 2.0 operators for several weights
    # lose their moments on them, so there the dense form of the same gradients is the oracle.
    is_oracle = not hasattr(mx, "get_dialect")
    stype = "default" if is_oracle and name in ("lamb", "lans") else "row_sparse"
    sparse_options = {**options, "wd": 0} if name == "adagrad" else options
    cases.script(f"{name}/sparse", called(name, sparse_options, stype), *INPUTS, dialects=dialects)

VARIANTS = {
    "rmsprop/centered": (BOTH, {"centered": True, "epsilon": 0.01}),
    "signum/plain": (BOTH, {"momentum": 0}),
    "signum/plain_decoupled": (NEW, {"momentum": 0, "wd_lh": 0.2}),
    "dcasgd/momentum": (NEW, MOMENTUM),
    "adamw/unfused": (NEW, {"use_fused_step": False, "correct_bias": False}),
    "lans/unfused": (NEW, {"use_fused_step": False}),
    "lamb/uncorrected": (BOTH, {"bias_correction": False}),
    "adam/resumed": (BOTH, {"begin_num_update": 4}),
    "adagrad/eps": (OLD, {"eps": 0.1}),
    "adagrad/epsilon": (NEW, {"epsilon": 0.1}),
    "groupadagrad/eps": (OLD, {"eps": 0.1}),
    "groupadagrad/epsilon": (NEW, {"epsilon": 0.1}),
}
for label, (dialects, options) in VARIANTS.items():
    cases.script(label, trained(label.split("/")[0], options, True), *INPUTS, dialects=dialects)

LAZY = {"lazy_update": True, **MOMENTUM}
ACCUMULATING = {"batch_scale": 3, "warmup_epochs": 2, "updates_per_epoch": 6, **MOMENTUM}
CALLED = {
    "sgd/lazy": (NEW, LAZY, "row_sparse"),
    "sgd/not_lazy": (OLD, {**LAZY, "lazy_update": False}, "row_sparse"),
    "sgd/sparse_weight": (BOTH, LAZY, "row_sparse", "row_sparse"),
    "adam/lazy": (NEW, {"lazy_update": True}, "row_sparse"),
    "nag/lazy": (BOTH, {"momentum": 0}, "row_sparse"),
    "lars/lazy": (NEW, {"eta": 0.5, **LAZY}, "row_sparse"),
    "ftrl/sparse_weight": (BOTH, {}, "row_sparse", "row_sparse"),
    "lbsgd/linear": (OLD, ACCUMULATING, "default"),
    "lbsgd/sqrt": (OLD, {**ACCUMULATING, "warmup_strategy": "sqrt", "begin_epoch": 1}, "default"),
    "lbsgd/power2": (OLD, {**ACCUMULATING, "warmup_strategy": "power2"}, "default"),
    "lbsgd/lars": (OLD, {**ACCUMULATING, "warmup_strategy": "lars"}, "default"),
}
for label, (dialects, *arguments) in CALLED.items():
    cases.script(label, called(label.split("/")[0], *arguments), *INPUTS, dialects=dialects)


def many_layers(hybridize, weights, grads):
    """1.9's LARS corrects the momentum of the first four parameters only."""
    parameters = [parameter(x, f"weight{i}") for i, x in enumerate(weights)]
    trainer = gluon.Trainer(parameters, "lars", loaded("lars", {"eta": 0.5, **MOMENTUM}))
    for step in grads:
        backward(parameters, step)
        trainer.step(1)
    return [x.data() for x in parameters]


def half_precision(hybridize, weights, grads):
    results = []
    for name, options in (("sgd", MOMENTUM), ("adam", {})):
        weight = parameter(weights.astype("float16"))
        trainer = gluon.Trainer([weight], name, {"multi_precision": True, **options})
        for grad in grads:
            backward([weight], [grad.astype("float16")])
            trainer.step(1)
        results.append((weight.data(), trainer._updaters[0].states))
    return results


def stale(hybridize, weights, grads):
    """A skipped parameter keeps its own count, and does not decay."""
    parameters = [parameter(weights[0]), parameter(weights[1], "bias")]
    trainer = gluon.Trainer(parameters, "adam", loaded("adam", {}))
    for step in range(8):
        skipped = int(step % 3 == 1)
        backward(parameters[skipped:], grads[step][skipped:])
        trainer.step(1, ignore_stale_grad=True)
    return [x.data() for x in parameters], trainer.optimizer._index_update_count


def devices(hybridize, weights, grads):
    results = []
    for options in ({}, {"update_on_kvstore": False}, {"kvstore": None}):
        weight = parameter(weights, devices=[mx.cpu(0), mx.cpu(1)])
        trainer = gluon.Trainer([weight], "adam", {"learning_rate": 0.1, "epsilon": 1.0}, **options)
        for grad in grads:
            backward([weight], [grad])
            if options and grad.asnumpy()[0] > 0:
                trainer.allreduce_grads()
                trainer.update(2)
            else:
                trainer.step(2)
        results.append((weight.list_data(), weight.list_grad(), trainer.optimizer.num_update))
    return results


def accumulation(hybridize, weights, grads):
    summed, frozen = parameter(weights, grad_req="add"), parameter(weights, "b", grad_req="null")
    trainer = gluon.Trainer([summed, frozen], "sgd", {"learning_rate": 0.1, "wd": 0.1})
    for step, grad in enumerate(grads):
        backward([summed], [grad])
        if step % 2:
            trainer.set_learning_rate(trainer.learning_rate / 2)
            trainer.step(4)
    return summed.data(), frozen.data(), summed.grad()


cases.script("lars/many_layers", many_layers, normal(6, 2), normal(6, 6, 2))
cases.script("trainer/half_precision", half_precision, normal(4), normal(5, 4))
cases.script("trainer/stale", stale, *INPUTS)
cases.script("trainer/devices", devices, normal(3), normal(6, 3))
cases.script("trainer/accumulation", accumulation, normal(3), normal(4, 3))


def schedules(hybridize):
    warm = {"base_lr": 1.0, "warmup_steps": 4, "warmup_begin_lr": 0.2}
    made = [
        lr_scheduler.FactorScheduler(3, 0.5, 0.05, 1.0),
        lr_scheduler.FactorScheduler(3, 0.5, **warm),
        lr_scheduler.MultiFactorScheduler([2, 7, 8], 0.3, warmup_mode="constant", **warm),
        lr_scheduler.PolyScheduler(15, pwr=3, final_lr=0.1, **warm),
        lr_scheduler.CosineScheduler(15, final_lr=0.1, **warm),
    ]
    return [onp.array([each(n) for n in [*range(20), 5, 40]]) for each in made]


def rates(hybridize):
    """Each optimizer's default rate, and whether that replaces a scheduler's own."""
    names = [name for name, (dialects, _) in OPTIMIZERS.items() if dialects == BOTH]

    def rate(name, **options):
        return 100 * optimizer.create(name, **options).learning_rate

    def half():
        return lr_scheduler.FactorScheduler(5, base_lr=0.5)

    return {
        name: onp.array(
            [
                rate(name),
                rate(name, lr_scheduler=half()),
                rate(name, lr_scheduler=half(), learning_rate=0.2),
            ]
        )
        for name in [*names, "sgld"]
    }


def multipliers(hybridize):
    names = ["fc_weight", "fc_bias", "bn_gamma", "weight"]
    results = []
    for name in ("sgd", "lars"):
        made = optimizer.create(name, learning_rate=1, wd=1, param_idx2name=dict(enumerate(names)))
        results.append(onp.array(made._get_wds(range(5)), float))
        made.set_lr_mult({0: 2, "fc_weight": 3, "fc_bias": 4})
        made.set_wd_mult({"fc_bias": 5})
        results.append(onp.array([made._get_lrs(range(5)), made._get_wds(range(5))], float))
    return results


def clipping(hybridize, a, b):
    results = []
    for limit, check in ((1.0, True), (100.0, True), (0.5, False)):
        results += [gluon.utils.clip_global_norm([a, b], limit, check), a.copy(), b.copy()]
    return results, type(results[0]).__name__


cases.script("schedules", schedules)
cases.script("rates", rates)
cases.script("multipliers", multipliers)
cases.script("clip_global_norm", clipping, normal(2, 3), normal(4))


def skipping(hybridize, weight, grads):
    """Loss scaling, which MXNet has on GPUs only, against SGD on the finite gradients."""
    from mxnet import amp

    class Plain(optimizer.Optimizer):
        def step(self, indices, weights, grads, states):
            weights[0][:] -= self.lr * grads[0]

    results = []
    for made in (optimizer.SGD(learning_rate=0.5), Plain(learning_rate=0.5)):
        learnt = parameter(weight)
        trainer = gluon.Trainer([learnt], made)
        amp.init_trainer(trainer)
        for step, grad in enumerate(grads):
            with autograd.record():
                loss = learnt.data() * (grad * (onp.inf if step == 1 else 1)).as_np_ndarray()
                with amp.scale_loss(loss, trainer) as scaled:
                    scaled.backward()
            trainer.step(1)
        results.append(learnt.data())
    return results


cases.script(
    "loss_scaling",
    skipping,
    normal(3),
    normal(4, 3),
    dialects=NEW,
    reference=lambda weight, grads: [weight - 0.5 * grads[[0, 2, 3]].sum(0)] * 2,
)


def trainer_of(x, **options):
    return gluon.Trainer([parameter(x)], "sgd", **options)


def on_two_devices(x):
    return gluon.Trainer([parameter(x, devices=[mx.cpu(0), mx.cpu(1)])], "sgd")


ERRORS = {
    "stale": lambda x: trainer_of(x).step(1),
    "name": lambda x: optimizer.create("adan"),
    "argument": lambda x: optimizer.create("adam", momentum=0.9),
    "scheduled": lambda x: optimizer.SGD(lr_scheduler=schedule()).set_learning_rate(1),
    "uninitialized": lambda x: gluon.Trainer([gluon.Parameter("weight", shape=(1,))], "sgd"),
    "not_parameters": lambda x: gluon.Trainer([x], "sgd"),
    "made_already": lambda x: gluon.Trainer([parameter(x)], optimizer.SGD(), {"wd": 1}),
    "allreduce": lambda x: on_two_devices(x).allreduce_grads(),
    "growing_factor": lambda x: lr_scheduler.FactorScheduler(1, 2),
    "unsorted_steps": lambda x: lr_scheduler.MultiFactorScheduler([3, 2]),
    "warmup_mode": lambda x: lr_scheduler.CosineScheduler(5, warmup_mode="cosine"),
}
for label, function in ERRORS.items():
    cases.error(f"errors/{label}", function, normal(2), dialects=NEW)
