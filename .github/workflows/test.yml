# This workflow has not been run: the project has so far been tested with .ci/run on Linux only.
name: test

on: [push, pull_request]

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.12", "3.13", "3.14"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y bedtools gffread samtools tabix
      - if: runner.os == 'macOS'
        run: brew install bedtools htslib libomp samtools
      - run: pip install -c requirements.lock -e '.[dev]'
      - run: ruff check . && ruff format --check . && mypy && lint-imports
      - run: pytest -n auto

  lowest-versions:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v5
      - run: .ci/run-lowest
