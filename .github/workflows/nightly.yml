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
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - id: read
        run: |
          pinned=$(make --silent ci-versions)
          echo "pinned=$pinned" >> "$GITHUB_OUTPUT"

  suites:
    needs: versions
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ${{ fromJSON(needs.versions.outputs.pinned) }}
        backend: [native, kind]
        shard: [1/3, 2/3, 3/3]
        # kind publishes no image of a pre-release.
        exclude:
          - {backend: kind, kubernetes: 1.38.0-rc.0}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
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
      - run: make ci-suites ARGS="chaos --repeat 5"
        env:
          CI_KUBERNETES: ${{ matrix.kubernetes }}

  report:
    needs: [suites, test-all]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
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
      - name: Fetch the last good report, to compare with
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow nightly.yml --branch "$GITHUB_REF_NAME" --status success --limit 1 \
            --json databaseId --jq '.[].databaseId')
          [ -z "$run" ] || gh run download "$run" --name report --dir reports/runs/ci/base
      # A job that died before it wrote results is in no report.
      - name: Say how the jobs ended
        env:
          SUITES: ${{ needs.suites.result }}
          TESTS: ${{ needs.test-all.result }}
        run: echo "Jobs of the suites - $SUITES. The project's own tests - $TESTS." >> "$GITHUB_STEP_SUMMARY"
      - run: make --silent ci-report >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: reports/runs/ci/report
          if-no-files-found: error
          overwrite: true
