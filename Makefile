PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Extra arguments for `run`, as in: make run ARGS="health --sudo"
ARGS ?=

# These keep two cores busy by themselves. The other e2e files mostly wait, and run two at a time.
BUSY_TESTS := $(patsubst %,tests/e2e/test_%.py,suites conformance verdicts checks_can_fail dying_cluster kind)

.PHONY: install run test lint unit e2e browser protos

# Every driver and node is a process of its own, and would compile the source anew where Python may not write bytecode.
install: $(INSTALLED)
	@$(BIN)/python -m compileall -q dra_conformance fake_driver node_agent suites

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

run: install
	$(BIN)/dra-conformance run $(ARGS)

test: lint unit e2e

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit: install
	$(BIN)/pytest tests/unit -q -n 2

# Real clusters: the suites, then the harness's own promises. It fails where no cluster can start.
e2e: install browser
	@[ "$$(id -u)" = 0 ] || sudo -p "Clusters need root. Password for %u: " true
	$(BIN)/pytest -v $(BUSY_TESTS)
	$(BIN)/pytest -v -n 2 --dist loadfile tests/e2e $(addprefix --ignore=,$(BUSY_TESTS))

# For the test of index.html.
browser: install
	@PYTHONPATH=tests $(BIN)/python -m support.browser

protos: install
	$(BIN)/python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. fake_driver/protos/*.proto

-include mk/*.mk
