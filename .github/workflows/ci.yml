name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # One step installs from the git history.
      - uses: actions/setup-python@v7
        with:
          python-version: |
            3.11
            3.13
      - run: bash .ci/run
