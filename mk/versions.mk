VERSIONS ?= 1.35 1.36 1.37

.PHONY: kubernetes

# Builds releases from their Go modules, for a machine that cannot download them.
kubernetes: install
	$(BIN)/dra-conformance build $(VERSIONS) $(ARGS)
