name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: 23 5 * * *
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # Fixed, so that a new release's lints fail nobody's pull request.
  RUSTUP_TOOLCHAIN: 1.100.1

jobs:
  linux:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt --no-self-update
      # Codex's sandbox is bubblewrap, and Ubuntu's AppArmor policy keeps it from using user namespaces.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: temporalio/setup-temporal@v0
      - run: bash .ci/run
      - run: cargo package --locked

  # The tests of sandboxes and process trees need Linux's /proc, bubblewrap or a POSIX shell. These modules don't.
  other-systems:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy --no-self-update
      - run: cargo clippy --locked --all-features --all-targets -- -D warnings
      - run: cargo test --all-features --lib --test protocol
      - run: 'cargo test --all-features --test sdk -- asking:: connection:: endings:: policy:: threads:: tools::'

  # Users upgrade Codex long before the pin moves. A pre-release that breaks something gives a few days' notice.
  newest-codex:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        tag: [latest, alpha]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: bash .ci/newest ${{ matrix.tag }}
