.PHONY: mutants catalogue

# Each conformance check against the defect that it must catch. ARGS="RPC --whole" narrows or widens it.
mutants: install
	PYTHONPATH=tests $(BIN)/python -m mutants $(ARGS)

catalogue: install
	$(BIN)/dra-conformance list --markdown > docs/checks.md
	$(BIN)/dra-conformance validate --schema > docs/profile.schema.json
	$(BIN)/dra-conformance report --schema > reports/conformance.schema.json
