name: Set up
description: Install the harness from the checkout, for this project's own workflows.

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
