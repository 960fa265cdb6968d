.PHONY: test-kind test-podman

# Runs the command $(1) with an engine. Where none answers, a private one runs for as long as the command does.
# That takes root, and a node image from packages.
with_engine = if $(BIN)/dra-conformance doctor | grep -qx 'kind: ready'; then $(1); else \
	$(BIN)/dra-conformance images build && $(BIN)/python -m tools.private_engine $(1); fi

# The suites on kind, as in: make test-kind ARGS="health -n 2"
test-kind: install
	@$(call with_engine,$(BIN)/dra-conformance run --backend kind $(ARGS))

# The kind backend's own tests, on a private Podman in place of a private Docker.
test-podman: install
	TEST_ENGINE=podman $(BIN)/pytest -v tests/e2e/test_kind.py
