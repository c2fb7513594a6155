name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
        cuda: ["12", "13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: make wheel CUDA=${{ matrix.cuda }}
      - name: Try the wheel
        run: |
          find dist -name '*.whl' -exec pip install {} +
          augfuse selftest
      - uses: actions/upload-artifact@v4
        with:
          name: cuda${{ matrix.cuda }}-python${{ matrix.python }}
          path: dist

  # A draft, for a maintainer to look over and publish.
  release:
    if: github.ref_type == 'tag'
    needs: wheels
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag dist/*.whl
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
