PYTHON ?= python3
# The real MXNets need this version; `make oracles ORACLE_PYTHON=...` names another binary of it.
ORACLE_PYTHON ?= python3.11
# The Python of `make test-newest`.
NEWEST ?= 3.13
BIN := .venv/bin
GPU_PYTHON ?= $(firstword $(wildcard $(BIN)/python) $(PYTHON))
ORACLES := .oracles/mxnet-1.9.1/installed .oracles/mxnet-2.0.0b1/installed

.PHONY: files fuzz demo test lint oracles record parity zoo names coverage second-derivatives bench figures
.PHONY: registry distributed exports mxnet-graphs onnx-operators ecosystem ecosystem-sample
.PHONY: site package test-newest bytecode tutorials tuned bench-operators bench-programs sweep
.PHONY: hub record-hub bench-hub bench-serving quantized record-quantized record-onnx onnx-import
.PHONY: cuda-compile gpu-check

demo: .venv/installed
	$(BIN)/gluonish demo

test: .venv/installed-dev bytecode
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	MYPYPATH=src $(BIN)/mypy --strict --follow-imports=silent --cache-dir=.mypy_cache/strict \
		tests/typed/user_script.py
	$(BIN)/lint-imports

site: .venv/installed-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

tutorials: .venv/installed-tutorials bytecode
	$(BIN)/python -m scripts.tutorials $(ONLY)

package: .venv/installed-dev
	$(BIN)/python -m scripts.package

test-newest: build/venv-$(NEWEST)/bin/python
	$< -m pip install -q -U jax jaxlib numpy scipy optax -e ".[dev]"
	$< -m compileall -q src
	$< -m gluonish doctor
	$< -m pytest -q -n auto --maxprocesses 4

registry: .venv/installed-dev
	$(BIN)/pytest -q -m registry

tuned: .venv/installed-dev
	TUNED_SEEDS=12 $(BIN)/pytest -q -n auto --maxprocesses 4 tests/kernels tests/passes

distributed: .venv/installed-dev bytecode
	$(BIN)/pytest -q -m distributed

cuda-compile: .oracles/cuda/installed
	.oracles/cuda/bin/python -m scripts.cuda_compile $(ONLY)

# It installs nothing. GPU_PYTHON must have our dependencies, and for a GPU also JAX's plugin.
gpu-check:
	PYTHONPATH=src $(GPU_PYTHON) -m scripts.gpu_check $(REPORT)

oracles: $(ORACLES)

record: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m tests.parity.record $(TOPICS)
	$(if $(TOPICS),,.oracles/mxnet-1.9.1/bin/python -m tests.symbol.calls)

parity: .venv/installed-dev $(ORACLES)
	PARITY_LIVE=1 $(BIN)/pytest -q -n auto --maxprocesses 4 tests/parity

zoo: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m scripts.zoo

ecosystem: .venv/installed .oracles/ecosystem-mxnet/installed .oracles/ecosystem-gluonish/installed
	$(BIN)/python -m tests.ecosystem $(LIBRARIES)

ecosystem-sample: .venv/installed-dev .oracles/ecosystem-sample/installed
	$(BIN)/python -m tests.ecosystem.sample

hub: .venv/installed-dev .oracles/torch/installed
	$(BIN)/python -m tests.hub.published $(ONLY)

quantized: .venv/installed-dev .oracles/ecosystem-mxnet/installed
	mkdir -p build
	.oracles/ecosystem-mxnet/bin/python tests/quantization/on_mxnet.py large build/quantized.npz
	QUANTIZED_GRAPHS=build/quantized.npz $(BIN)/python -m pytest tests/quantization/test_mxnet_graphs.py

record-quantized: .oracles/mxnet-1.9.1/installed
	.oracles/mxnet-1.9.1/bin/python tests/quantization/on_mxnet.py small tests/fixtures/quantized.npz

onnx-import: .venv/installed-dev
	$(BIN)/python -m tests.onnx_import.published

record-onnx: .oracles/torch/installed
	.oracles/torch/bin/python tests/onnx_import/on_torch.py

record-hub: .oracles/torch/installed
	.oracles/torch/bin/python tests/hub/on_transformers.py record

files: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m scripts.mxnet_files

fuzz: .venv/installed-dev
	$(BIN)/python -m scripts.fuzz

exports: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m scripts.exports $(ONLY)

mxnet-graphs: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m tests.export.graphs $(ONLY)

onnx-operators: .venv/installed-dev
	$(BIN)/python -m scripts.onnx_operators $(ONLY)

names: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m scripts.mxnet_names

coverage: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m scripts.coverage

sweep: .venv/installed-dev $(ORACLES)
	for dialect in 1.9 2.0; do $(BIN)/python -m scripts.sweep $$dialect $(ONLY) || exit; done

second-derivatives: .venv/installed-dev
	$(BIN)/python -m scripts.second_derivatives

figures: .venv/installed-dev $(ORACLES)
	for name in waiting lengths memory first_calls sparse_product updates loading estimator checkpoints hybrid_forward latency transforms; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

bench: .venv/installed-dev $(ORACLES) .oracles/torch/installed
	$(BIN)/python -m benchmarks.run $(WORKLOADS)

bench-operators: .venv/installed .oracles/mxnet-1.9.1/installed
	$(BIN)/python -m benchmarks.operators $(ONLY)

bench-programs: .venv/installed-dev .oracles/mxnet-1.9.1/installed .oracles/torch/installed bytecode \
		.oracles/ecosystem-mxnet/installed .oracles/ecosystem-gluonish/installed
	$(BIN)/python -m benchmarks.whole_programs $(ONLY)

bench-serving: .venv/installed-dev .venv/installed-tutorials .oracles/mxnet-1.9.1/installed
	$(BIN)/python -m benchmarks.serving $(ONLY)

bench-hub: .venv/installed-tutorials .oracles/torch/installed bytecode
	$(BIN)/python -m benchmarks.hub_models $(ONLY)

# As an installed package has it. Under PYTHONDONTWRITEBYTECODE every new process would compile it anew.
bytecode: | $(BIN)/python
	$(BIN)/python -m compileall -q src

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@ .venv/installed

# Where pyenv provides the command, it has to be told the version.
build/venv-%/bin/python:
	PYENV_VERSION=$* python$* -m venv build/venv-$*

.oracles/mxnet-%/installed:
	$(ORACLE_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q mxnet==$* numpy==1.23.5 "scipy<1.16" pillow \
		opencv-python-headless==4.10.0.84
	touch $@

# GluonNLP builds with the Cython of needs.txt, so without isolation.
define install_libraries
	$(1) -m venv $(@D)
	$(@D)/bin/python -m pip install -q $(2) -r tests/ecosystem/needs.txt
	$(@D)/bin/python -m pip install -q --no-deps --no-build-isolation -r tests/ecosystem/libraries.txt
	touch $@
endef

.oracles/ecosystem-mxnet/installed: tests/ecosystem/needs.txt tests/ecosystem/libraries.txt
	$(call install_libraries,$(ORACLE_PYTHON),mxnet==1.9.1 numpy==1.23.5)

.oracles/ecosystem-gluonish/installed: tests/ecosystem/needs.txt tests/ecosystem/libraries.txt pyproject.toml
	$(call install_libraries,$(PYTHON),-e ".[all]")

.oracles/ecosystem-sample/installed: tests/ecosystem/libraries.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -U --target $(@D) ipython
	$(BIN)/python -m pip install -q -U --target $(@D) --no-deps -c $< d2l gluoncv2
	touch $@

.oracles/torch/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q torch==2.13.0 transformers==5.27.1 numpy onnx
	touch $@

# XLA's CUDA compiler and NVIDIA's assembler, without the libraries that only a GPU needs.
.oracles/cuda/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e ".[dev]" jax==0.10.2 jaxlib==0.10.2
	$(@D)/bin/python -m pip install -q --no-deps jax-cuda13-plugin==0.10.2 jax-cuda13-pjrt==0.10.2 \
		nvidia-cuda-nvcc nvidia-nvvm
	touch $@
