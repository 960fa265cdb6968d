name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

defaults:
  run:
    shell: bash

jobs:
  versions:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      pinned: ${{ steps.read.outputs.pinned }}
      newest: ${{ steps.read.outputs.newest }}
      main: ${{ steps.read.outputs.main }}
      all: ${{ steps.read.outputs.all }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      # Kubernetes' main branch is read once, so that all jobs test the same commit.
      - id: read
        run: |
          pinned=$(make --silent ci-versions)
          main=@$(git ls-remote --exit-code https://github.com/kubernetes/kubernetes refs/heads/master | cut -f1)
          {
            echo "pinned=$pinned"
            echo "newest=$(jq --raw-output last <<<"$pinned")"
            echo "main=$main"
            echo "all=$(jq --compact-output --arg main "$main" '. + [$main]' <<<"$pinned")"
          } >> "$GITHUB_OUTPUT"

  suites:
    needs: versions
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ${{ fromJSON(needs.versions.outputs.all) }}
        backend: [native, kind]
        shard: [1/3, 2/3, 3/3]
        # kind publishes no image of a pre-release or a commit.
        exclude:
          - {backend: kind, kubernetes: 1.38.0-rc.0}
          - {backend: kind, kubernetes: "${{ needs.versions.outputs.main }}"}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - if: ${{ startsWith(matrix.kubernetes, '@') }}
        uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: make ci-suites
        env:
          CI_KUBERNETES: ${{ matrix.kubernetes }}
          CI_BACKEND: ${{ matrix.backend }}
          CI_SHARD: ${{ matrix.shard }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: shard-${{ strategy.job-index }}
          path: reports/runs/ci/shards
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  test-all:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - run: make --keep-going test-all
      - if: ${{ !cancelled() }}
        run: make mutants ARGS="--profile full"

  chaos:
    needs: versions
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ${{ fromJSON(needs.versions.outputs.pinned) }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      # A step that runs out of time leaves time for the upload, unlike a job that does.
      - run: make ci-suites ARGS="chaos --repeat 5"
        timeout-minutes: 50
        env:
          CI_KUBERNETES: ${{ matrix.kubernetes }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: chaos-${{ matrix.kubernetes }}
          path: reports/runs/ci/shards
          overwrite: true
          retention-days: 30

  allocation:
    needs: versions
    runs-on: ubuntu-24.04
    timeout-minutes: 130
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["${{ needs.versions.outputs.newest }}", "${{ needs.versions.outputs.main }}"]
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - if: ${{ startsWith(matrix.kubernetes, '@') }}
        uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      # The seed is new each night, and the same when a job is run again.
      - run: make ci-suites ARGS="allocation --seed $GITHUB_RUN_ID --worlds 10000"
        timeout-minutes: 120
        env:
          CI_KUBERNETES: ${{ matrix.kubernetes }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v6
        with:
          name: allocation-${{ matrix.kubernetes }}
          path: reports/runs/ci/shards
          overwrite: true
          retention-days: 30

  report:
    needs: [suites, test-all, chaos, allocation]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          merge-multiple: true
          path: reports/runs/ci/shards
      - name: Fetch the reports of earlier nights
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: .github/scripts/fetch-nights.sh reports/runs/ci
      # A job that died before it wrote results is in no report.
      - name: Say how the jobs ended
        env:
          ENDINGS: ${{ toJSON(needs) }}
        run: |
          jq --raw-output 'to_entries[] | "- \(.key): \(.value.result)"' <<<"$ENDINGS" >> "$GITHUB_STEP_SUMMARY"
      - run: make --silent ci-report >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: reports/runs/ci/report
          if-no-files-found: error
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: history
          path: reports/runs/ci/history/index.html
          overwrite: true
