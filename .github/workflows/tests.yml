# Runs the tests on each platform, and the linters and the manual on Linux.
name: Tests

on:
  push:
    branches: ["**"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  FASTNN_REQUIRE_CORE: "1"

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, python: "3.11" }
          - { runner: ubuntu-24.04-arm, python: "3.13" }
          - { runner: macos-15, python: "3.13" }
          - { runner: windows-2022, python: "3.13" }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python run.py test -q -m "not other_libraries"

  lint-and-docs:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python run.py lint
      - run: python run.py docs
      - uses: actions/upload-artifact@v5
        with:
          name: site
          path: build/site

  other-libraries:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # PyTorch without CUDA
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python run.py setup other-libraries
      - run: python run.py test -q -m other_libraries
