VERSIONS ?= 1.35 1.36 1.37 1.38
VERSION_RUNS := $(addprefix reports/runs/versions/,1.34 $(VERSIONS))
BEHAVIOUR_SUITES := prepare health admission accounting cleanup

.PHONY: kubernetes test-versions version-table $(VERSION_RUNS)
.NOTPARALLEL:

# Builds releases from their Go modules, for a machine that cannot download them.
kubernetes: install
	$(BIN)/dra-conformance build $(VERSIONS) $(ARGS)

# The harness's own tests that take more than the default version.
test-versions: install
	$(BIN)/pytest -v tests/versions

# Runs the behaviour suites on each version, and writes what they show into the docs.
version-table: $(VERSION_RUNS)
	$(BIN)/python -m tools.by_version docs/versions.md $(VERSION_RUNS)

$(VERSION_RUNS): install
	$(BIN)/dra-conformance run $(BEHAVIOUR_SUITES) --slow --backend native --kubernetes $(@F) --out $@ $(ARGS)
