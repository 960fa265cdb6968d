# Some checks on containerd 2, on both backends. `make test-all` leaves them out.
.PHONY: test-containerd-2

test-containerd-2: install
	$(BIN)/pytest -v tests/containerd_2
