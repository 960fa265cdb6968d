.PHONY: mutants shapes real-drivers steps catalogue

# Each conformance check against the defect that it must catch. ARGS="RPC --whole" narrows or widens it.
mutants: install
	$(BIN)/python -m tools.mutants $(ARGS)

# The whole conformance suite against each sound shape of the fake driver.
shapes: install
	$(BIN)/python -m tools.shapes $(ARGS)

# The builds in the folder DRIVERS, against the outcomes in tools/real_drivers/table.py.
real-drivers: install
	$(BIN)/python -m tools.real_drivers "$(or $(DRIVERS),$(error Name the folder: make real-drivers DRIVERS=DIR))" $(ARGS)

# Records what `explain` prints as the steps of each check, or of those in ARGS.
steps: install
	$(BIN)/dra-conformance run --backend native --slow --kubernetes latest --out reports/runs/steps $(ARGS)
	$(BIN)/python -m tools.steps reports/runs/steps

catalogue: install
	$(BIN)/python -m tools.reference > docs/options.md
	$(BIN)/dra-conformance list --markdown > docs/checks.md
	$(BIN)/dra-conformance validate --schema > docs/profile.schema.json
	$(BIN)/dra-conformance report --schema > reports/conformance.schema.json
