name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CCACHE_DIR: /tmp/ccache
  CCACHE_MAXSIZE: 1G

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates bzip2
      - uses: actions/checkout@v7
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v6
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-test-${{ github.sha }}
          restore-keys: ccache-test-
      - uses: mamba-org/setup-micromamba@v2
      # So that the tests find the real cuBLAS and cuDNN that PyTorch brings.
      - run: VIRTUAL_ENV=$HOME/.cache/convlet/ci-venv .ci/run
