# Builds the wheel and the docs' site, and keeps them as the run's artifacts. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    # The wheel takes its static libraries from Debian 12.
    container: debian:12
    steps:
      - run: apt-get update -q && apt-get install -qy bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: scripts/wheel
      - name: Build the docs
        run: |
          python3 -m venv build/docs-tools
          grep '^zensical' scripts/requirements-development.txt | xargs build/docs-tools/bin/pip install
          build/docs-tools/bin/zensical build --strict
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: dist/*.whl
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: docs
          path: build/site
          if-no-files-found: error
