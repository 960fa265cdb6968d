# Some checks on containerd 2, on both backends. `make test` leaves them out.
.PHONY: test-containerd-2

test-containerd-2: install
	$(BIN)/pytest -v tests/containerd_2
