# Builds the wheel and the archive for each platform. A version tag makes a draft release of them.
name: Release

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
        # Linux builds in Debian 12, since C code that is compiled against glibc 2.38 cannot be linked against 2.28.
        include:
          - { runner: ubuntu-24.04, container: "python:3.12-bookworm" }
          - { runner: ubuntu-24.04-arm, container: "python:3.12-bookworm" }
          - { runner: macos-15, container: "" }
          - { runner: windows-2025, container: "" }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    steps:
      # The tests and the samples must have the same bytes on every system.
      - if: runner.os == 'Windows'
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - if: matrix.container != ''
        run: |
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - if: matrix.container == ''
        uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: build/release dist
      - name: Install the wheel, and ask
        run: |
          python -m venv "$RUNNER_TEMP/user"
          programs=$RUNNER_TEMP/user/${{ runner.os == 'Windows' && 'Scripts' || 'bin' }}
          "$programs/pip" install dist/*.whl
          "$programs/kb" ask 'Why is RAID not a backup?' | grep 'backups.md:9'
      - name: Test on Windows, where no other check runs
        if: runner.os == 'Windows'
        run: |
          cargo test --release --locked --lib platform::
          cargo test --release --locked --test kb windows::
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
