#!/usr/bin/env bash
# Puts the reports of the last 30 nights into FOLDER/nights, and the newest of them also into FOLDER/base.
# Nights that failed count too: otherwise a failure would read as new until it is fixed.
set -euo pipefail

folder=$1
runs=$(gh run list --workflow nightly.yml --branch "$GITHUB_REF_NAME" --status completed --limit 30 \
  --json databaseId --jq '.[].databaseId')
for run in $runs; do
  # A run that was cancelled has no report.
  gh run download "$run" --name report --dir "$folder/nights/$run" || continue
  [ -e "$folder/base" ] || cp -r "$folder/nights/$run" "$folder/base"
done
