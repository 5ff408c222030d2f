# Builds a wheel and a plain archive for each architecture, and keeps them with the run. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - name: Build the wheel, and try it
        run: |
          mkdir dist
          cp "$(ci/wheel)" dist
          python3 -m venv venv
          venv/bin/pip install dist/*.whl
          venv/bin/scopecheck run --strict
      - name: Pack the same binary as an archive
        run: |
          name=$(venv/bin/scopecheck --version | tr ' ' -)-linux-$(uname -m)
          mkdir "$name"
          cp venv/bin/scopecheck README.md CHANGELOG.md LICENSE "$name"
          tar -czf "dist/$name.tar.gz" "$name"
          cd dist && sha256sum -- * >"../$name.sha256" && mv "../$name.sha256" .
      - uses: actions/upload-artifact@v4
        with:
          name: scopecheck-${{ runner.arch }}
          path: dist
