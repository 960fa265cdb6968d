#!/usr/bin/env bash
# The body of action.yml. Its inputs arrive as variables, and are only ever passed on as arguments.
set -euo pipefail

program=$(cd "$(dirname "$0")/../.." && pwd)/.venv/bin/dra-conformance

refuse() {
  echo "Error: $1" >&2
  exit 2
}

# A misspelt "true" must not quietly make the run lenient.
for switch in "${INPUT_STRICT:=true}" "${INPUT_ALLOW_PARTIAL:=false}"; do
  [[ $switch == true || $switch == false ]] || refuse "The inputs strict and allow-partial take true or false."
done
[ -n "${INPUT_PROFILE:-}" ] || refuse "The input profile is needed."

arguments=("--driver=$INPUT_PROFILE" "--backend=${INPUT_BACKEND:=native}" "--out=${INPUT_OUT:=dra-conformance-results}")
[ "$INPUT_STRICT" = false ] || arguments+=(--strict)
[ "$INPUT_ALLOW_PARTIAL" = false ] || arguments+=(--allow-partial)
[ -z "${INPUT_KUBERNETES:-}" ] || arguments+=("--kubernetes=$INPUT_KUBERNETES")
[ -z "${INPUT_KUBECONFIG:-}" ] || arguments+=("--kubeconfig=$INPUT_KUBECONFIG")
if [[ $INPUT_BACKEND == native && $(id -u) != 0 ]]; then
  arguments+=(--sudo)
fi
while IFS= read -r line; do
  [ -z "$line" ] || arguments+=("$line")
done <<<"${INPUT_ARGUMENTS:-}"

# The runner obeys lines of the log that begin with ::, and a driver's text is in the log.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
code=0
"$program" run "${arguments[@]}" || code=$?
if [[ $code != 2 && -f $INPUT_OUT/conformance.json ]]; then
  # The step ends with the code of the run, whatever that of the summary.
  "$program" report --markdown -- "$INPUT_OUT" >>"${GITHUB_STEP_SUMMARY:-/dev/stdout}" || true
fi
echo "::$token::"
echo "exit-code=$code" >>"${GITHUB_OUTPUT:-/dev/null}"
exit "$code"
