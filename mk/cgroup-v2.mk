# cgroup v2, in an emulated machine. It takes minutes, so `make test-all` leaves it out.
# For the native backend, any of: root container systemd
SITUATIONS ?=

.PHONY: test-cgroup-v2 test-rootless

test-cgroup-v2: install
	$(BIN)/python -m tools.cgroup_v2.boot $(SITUATIONS)

# The kind backend on rootless Podman, which needs cgroup v2.
test-rootless: install
	$(BIN)/python -m tools.cgroup_v2.boot rootless
