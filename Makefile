PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
RUNNABLE := .venv/.runnable
# Extra arguments for `run`, as in: make run ARGS="health --sudo"
ARGS ?=

# These keep two cores busy by themselves. The other e2e files mostly wait, and run two at a time.
BUSY_TESTS := $(patsubst %,tests/e2e/test_%.py,suites checks_can_fail dying_cluster kind)

.PHONY: install run test test-all lint unit e2e e2e-main e2e-rest root browser protos

# Every driver and node is a process of its own, and would compile the source anew where Python may not write bytecode.
COMPILE = $(BIN)/python -m compileall -q dra_conformance fake_driver node_agent node_common suites

install: $(INSTALLED)
	@$(COMPILE)

$(INSTALLED): $(RUNNABLE)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Without the tools for development, which a first run need not wait for.
$(RUNNABLE): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

run: $(RUNNABLE)
	@$(COMPILE)
	$(BIN)/dra-conformance run $(ARGS)

test: lint unit e2e-main

test-all: test e2e-rest mutants shapes

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

unit: install
	$(BIN)/pytest tests/unit -q -n 2

# Real clusters. These fail where no cluster can start.
e2e: e2e-main e2e-rest

# Each suite's main path, and a sample of the mutants and shapes.
e2e-main: install root
	$(BIN)/pytest -v tests/e2e -m main_path

# The harness's own promises.
e2e-rest: install root browser
	$(BIN)/pytest -v $(BUSY_TESTS) -m "not main_path"
	$(BIN)/pytest -v -n 2 --dist loadfile tests/e2e -m "not main_path" $(addprefix --ignore=,$(BUSY_TESTS))

root:
	@[ "$$(id -u)" = 0 ] || sudo -p "Clusters need root. Password for %u: " true

# For the test of index.html.
browser: install
	@PYTHONPATH=tests $(BIN)/python -m support.browser

protos: install
	$(BIN)/python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. node_common/protos/*.proto

-include mk/*.mk
