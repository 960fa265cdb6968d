.PHONY: test-kind

KIND_RUN := $(BIN)/dra-conformance run --backend kind $(ARGS)

# The suites on kind, as in: make test-kind ARGS="health -n 2"
# Where no engine answers, a private one runs for as long as they do. That takes root, and a node image from packages.
test-kind: install
	@if $(BIN)/dra-conformance doctor | grep -qx 'kind: ready'; then \
		$(KIND_RUN); \
	else \
		$(BIN)/dra-conformance images build && $(BIN)/python -m dra_conformance.cluster.kind.private_engine $(KIND_RUN); \
	fi
