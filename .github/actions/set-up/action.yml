name: Set up
description: Install the harness from the checkout, for this project's own workflows.

inputs:
  native:
    description: Also install what the native backend needs.
    default: "false"

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        cache: pip
        cache-dependency-path: constraints.txt
    - shell: bash
      run: make install
    - if: inputs.native == 'true'
      shell: bash
      run: make ci-programs
