name: DRA conformance
description: Test a Kubernetes DRA driver against the conformance suite, on a real cluster.

inputs:
  profile:
    description: The driver's profile, relative to the workspace.
    required: true
  backend:
    description: native, kind or existing.
    default: native
  kubernetes:
    description: A version such as 1.37, or a folder of binaries. The default is 1.34.
    default: ""
  kubeconfig:
    description: The path of the kubeconfig, for the backend existing.
    default: ""
  strict:
    description: Let a failed SHOULD fail the step.
    default: "true"
  allow-partial:
    description: Accept a run in which a MUST was skipped or waived.
    default: "false"
  arguments:
    description: More arguments for `dra-conformance run`, one on each line.
    default: ""
  out:
    description: The folder for the results.
    default: dra-conformance-results
  artifact:
    description: The name under which the results are uploaded. Empty for no upload.
    default: dra-conformance

outputs:
  exit-code:
    description: The exit code of `dra-conformance run`.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - id: install
      name: Install dra-conformance
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        "$PYTHON" -m venv .venv
        .venv/bin/pip install --quiet --constraint constraints.txt .
        echo "pins=$(cat clusters/toolchain.yaml clusters/kind/images.yaml | sha256sum | cut -c1-16)" >>"$GITHUB_OUTPUT"
    - uses: actions/cache@v5
      with:
        path: ~/.cache/dra-conformance
        key: dra-conformance-${{ runner.arch }}-${{ inputs.backend }}-${{ inputs.kubernetes }}-${{ steps.install.outputs.pins }}
    - id: run
      name: Test the driver
      shell: bash
      env:
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_BACKEND: ${{ inputs.backend }}
        INPUT_KUBERNETES: ${{ inputs.kubernetes }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ALLOW_PARTIAL: ${{ inputs.allow-partial }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_OUT: ${{ inputs.out }}
      run: '"$GITHUB_ACTION_PATH/.github/scripts/test-driver.sh"'
    - if: ${{ !cancelled() && inputs.artifact != '' && inputs.out != '' }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
