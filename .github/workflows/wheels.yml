name: Wheels

on:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # manylinux's own codecs are too old, so the wheels link those that the downloads do.
  libraries:
    strategy:
      matrix:
        platform: [linux-x86_64, linux-aarch64]
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates bzip2
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v2
      - run: tools/packaging/libraries ${{ matrix.platform }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}-libraries
          path: build/${{ matrix.platform }}/prefix

  wheels:
    needs: libraries
    strategy:
      matrix:
        include:
          - {platform: linux-x86_64, runner: ubuntu-latest}
          - {platform: linux-aarch64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: ${{ matrix.platform }}-libraries
          path: prefix
      - run: pipx run cibuildwheel
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.platform }}
          path: wheelhouse/*.whl
