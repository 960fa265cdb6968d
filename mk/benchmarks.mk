.PHONY: benchmark-audit

# The CPU time and peak memory of `audit`, by the number of pods, as in: make benchmark-audit ARGS="1000 50000"
benchmark-audit: install
	PYTHONPATH=tests $(BIN)/python tests/benchmarks/audit.py $(ARGS)
