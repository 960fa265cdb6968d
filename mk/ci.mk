# What the workflows call. Each setting can come from the environment.
CI_BACKEND ?= native
CI_KUBERNETES ?=
CI_SHARD ?= 1/1
# A folder for each shard's results, the merged report, and the night before's report to compare with.
CI_RESULTS ?= reports/runs/ci/shards
CI_REPORT ?= reports/runs/ci/report
CI_BASE ?= reports/runs/ci/base
# A folder for each earlier night's report, and the history.
CI_NIGHTS ?= reports/runs/ci/nights
CI_HISTORY ?= reports/runs/ci/history

CI_SUDO = $(if $(filter native,$(CI_BACKEND)),$(if $(filter 0,$(shell id -u)),,--sudo))
CI_COMPARE = $(if $(wildcard $(CI_BASE)/conformance.json),--compare $(CI_BASE))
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

# Tonight's shards alone decide the exit code. Should an earlier night be unreadable, the summary is tonight's.
ci-report: install
	@summary=$$($(BIN)/dra-conformance report $(CI_RESULTS)/*/ --out $(CI_REPORT) --markdown $(CI_COMPARE)); code=$$?; \
	history=$$([ $$code = 2 ] || $(BIN)/dra-conformance report $(wildcard $(CI_NIGHTS)/*/conformance.json) $(CI_REPORT) \
		--out $(CI_HISTORY) --markdown $(CI_COMPARE)); \
	printf '%s\n' "$${history:-$$summary}"; exit $$code
