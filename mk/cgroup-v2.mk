# The native backend on cgroup v2, in an emulated machine. It takes minutes, so `make test` leaves it out.
# Any of: root container systemd
SITUATIONS ?=

.PHONY: test-cgroup-v2

test-cgroup-v2: install
	$(BIN)/python tests/cgroup_v2/boot.py $(SITUATIONS)
