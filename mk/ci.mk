# What the workflows call. Each setting can come from the environment.
CI_BACKEND ?= native
CI_KUBERNETES ?=
CI_SHARD ?= 1/1
# A folder for each shard's results, the merged report, and an earlier report to compare with.
CI_RESULTS ?= reports/runs/ci/shards
CI_REPORT ?= reports/runs/ci/report
CI_BASE ?= reports/runs/ci/base

CI_SUDO = $(if $(filter native,$(CI_BACKEND)),$(if $(filter 0,$(shell id -u)),,--sudo))
CI_NAME = $(CI_BACKEND)-$(or $(CI_KUBERNETES),default)-$(subst /,of,$(CI_SHARD))

.PHONY: lint-workflows ci-versions ci-suites ci-report

lint: lint-workflows

lint-workflows: install
	$(BIN)/python .github/scripts/lint.py

# The newest release of each minor version goes by the minor's name, for which kind has a published image.
ci-versions: install
	@$(BIN)/python -c 'import json; from dra_conformance.cluster.toolchain import pins; \
		pinned = pins.kubernetes_releases(); newest = {release.minor: release for release in pinned}; \
		print(json.dumps([f"1.{one.minor}" if one == newest[one.minor] and not one.pre else str(one) for one in pinned]))'

ci-suites: install
	$(BIN)/dra-conformance run --slow --strict --backend $(CI_BACKEND) $(CI_SUDO) --shard $(CI_SHARD) \
		$(if $(CI_KUBERNETES),--kubernetes $(CI_KUBERNETES)) --out $(CI_RESULTS)/$(CI_NAME) $(ARGS)

ci-report: install
	@$(BIN)/dra-conformance report $(CI_RESULTS)/*/ --out $(CI_REPORT) --markdown \
		$(if $(wildcard $(CI_BASE)/conformance.json),--compare $(CI_BASE))
