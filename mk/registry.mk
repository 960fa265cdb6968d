.PHONY: test-registry

# Pulls from a real registry on loopback. It needs docker-registry on PATH.
test-registry: install
	$(BIN)/pytest -v tests/registry
