VERSIONS ?= 1.35 1.36 1.37
VERSION_RUNS := $(addprefix reports/runs/versions/,1.34 $(VERSIONS))

.PHONY: kubernetes version-table $(VERSION_RUNS)
.NOTPARALLEL:

# Builds releases from their Go modules, for a machine that cannot download them.
kubernetes: install
	$(BIN)/dra-conformance build $(VERSIONS) $(ARGS)

# Runs every suite on each version, and writes what they show into the docs.
version-table: $(VERSION_RUNS)
	$(BIN)/python -m dra_conformance.report.by_version docs/versions.md $(VERSION_RUNS)

$(VERSION_RUNS): install
	$(BIN)/dra-conformance run --backend native --strict --kubernetes $(@F) --out $@ $(ARGS)
