name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-heavy]
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          # The whole history: if pip clones a shallow repository, git fetches without end.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          # The last is the default. The bare install is tested on all three.
          python-version: |
            3.13
            3.12
            3.11
          cache: pip
          cache-dependency-path: |
            pyproject.toml
            constraints.txt
      - name: Allow the namespace that Ray's tests run in
        if: matrix.target == 'test-heavy'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make ${{ matrix.target }}
