name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  CCACHE_DIR: /tmp/ccache
  CCACHE_MAXSIZE: 1G

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        platform: [linux-x86_64, linux-aarch64, windows-x86_64]
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates python3-venv bzip2
      - uses: actions/checkout@v7
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v6
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ matrix.platform }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.platform }}-
      - name: The tag names this version
        if: startsWith(github.ref, 'refs/tags/')
        run: grep -F "project(convlet VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - name: NVIDIA's headers, for the GPU doubles
        run: |
          python3 -m venv /opt/headers
          /opt/headers/bin/pip install --quiet nvidia-cuda-crt nvidia-cuda-runtime nvidia-cudnn-cu13
          echo CONVLET_PYTHON=/opt/headers/bin/python >>"$GITHUB_ENV"
      - uses: mamba-org/setup-micromamba@v2
      - run: tools/packaging/build ${{ matrix.platform }}
      - run: tools/packaging/check ${{ matrix.platform }}
      - if: matrix.platform == 'windows-x86_64'
        run: tools/packaging/wheels windows-x86_64
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: build/packages/*

  without-emulation:
    needs: build
    strategy:
      matrix:
        include:
          - {platform: windows-x86_64, runner: windows-latest, unpack: 7z x convlet-*.zip}
          - {platform: linux-aarch64, runner: ubuntu-24.04-arm, unpack: tar xf convlet-*.tar.gz}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: ${{ matrix.platform }}
      - run: ${{ matrix.unpack }}
      - run: |
          convlet=$(find . -type f \( -name convlet.exe -o -path '*/bin/convlet' \))
          "$convlet" doctor --self-test
          "$convlet" train digits --pretrained --input-shape 3x32x32 --freeze backbone --epochs 1
          "$convlet" train digits
          "$convlet" evaluate model.safetensors digits --mc-samples 50 --report report.html

  wheels:
    uses: ./.github/workflows/wheels.yml

  draft:
    if: startsWith(github.ref, 'refs/tags/')
    needs: [without-emulation, wheels]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: "*-{x86_64,aarch64}"
          merge-multiple: true
      - run: |
          sha256sum convlet-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft convlet-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
