# Builds the wheel and the program for each system, and keeps them as the run's artifacts. It publishes nothing.
name: Wheels and binaries

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Rust
        run: |
          rustup toolchain install 1.96.0 --profile minimal --target wasm32-unknown-unknown
          rustup default 1.96.0
      - name: Build the program and its archive
        run: cargo --locked xtask dist
      # On Linux this builds in a container with an old glibc, so that the wheel installs on most distributions.
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: 1.96.0
          manylinux: "2_28"
          args: --locked --target-dir target/wheel-build --out target/wheels
      - name: Try both
        run: |
          target/release/tintype --version
          python -m pip install target/wheels/*.whl pytest
          python -m pytest python/tests/test_arrays.py python/tests/test_errors.py python/tests/test_loading.py -k "not vulkan"
      - uses: actions/upload-artifact@v4
        with:
          name: tintype-${{ runner.os }}-${{ runner.arch }}
          path: |
            target/wheels/*.whl
            target/dist/*.tar.gz
          if-no-files-found: error
