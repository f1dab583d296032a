PYTHON ?= python3
# The real MXNets need this version; `make oracles ORACLE_PYTHON=...` names another binary of it.
ORACLE_PYTHON ?= python3.11
BIN := .venv/bin
ORACLES := .oracles/mxnet-1.9.1/installed .oracles/mxnet-2.0.0b1/installed

.PHONY: demo test lint oracles record parity zoo coverage second-derivatives bench figures

demo: .venv/installed
	$(BIN)/gluonish demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

oracles: $(ORACLES)

record: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m tests.parity.record $(TOPICS)

parity: .venv/installed-dev $(ORACLES)
	PARITY_LIVE=1 $(BIN)/pytest -q -n auto --maxprocesses 4 tests/parity

zoo: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m scripts.zoo

coverage: .venv/installed-dev $(ORACLES)
	$(BIN)/python -m scripts.coverage

second-derivatives: .venv/installed-dev
	$(BIN)/python -m scripts.second_derivatives

figures: .venv/installed-dev $(ORACLES)
	for name in first_calls sparse_product updates loading estimator; do \
		$(BIN)/python -m benchmarks.$$name || exit; \
	done

bench: .venv/installed $(ORACLES) .oracles/torch/installed
	$(BIN)/python -m benchmarks.run $(WORKLOADS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@ .venv/installed

.oracles/mxnet-%/installed:
	$(ORACLE_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q mxnet==$* numpy==1.23.5 "scipy<1.16" pillow
	touch $@

.oracles/torch/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q torch==2.13.0 numpy
	touch $@
