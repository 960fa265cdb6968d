.PHONY: bench bench-native benchmark-audit benchmark-reap benchmark-scale

SPEED = $(BIN)/python -m tools.benchmarks.speed $(ARGS)

# Times from command to result, beside those of the last release, as in: make bench ARGS="--only 'one check'"
bench: install
	@$(call with_engine,$(SPEED))

bench-native: install
	@$(SPEED) --backend native

# The CPU time and peak memory of `audit`, by the number of pods, as in: make benchmark-audit ARGS="1000 50000"
benchmark-audit: install
	$(BIN)/python -m tools.benchmarks.audit $(ARGS)

# The same for `report` and `validate`, at a large input and at ten times that.
benchmark-scale: install
	$(BIN)/python -m tools.benchmarks.scale

# The same for `reap`, on Linux. It saves 1.5 GB of pods in the temporary folder.
benchmark-reap: install
	$(BIN)/python -m tools.benchmarks.reap $(ARGS)
