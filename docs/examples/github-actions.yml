# Copy this to .github/workflows/scopecheck.yml, and set the repository variables
# SCOPECHECK_GIT (where scopecheck's source is) and SCOPECHECK_REV (a commit of it).
name: scopecheck

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # A recipe and the folder that the runtime is installed in. It runs in the sandbox.
  # For an adapter, use `cmd:python3 conformance/adapter.py`, and add --sandbox to `run` below.
  SUBJECT: conformance/recipe.toml:.venv
  BASELINE: conformance/baseline.toml

jobs:
  install:
    runs-on: ubuntu-latest
    steps:
      - id: cache
        uses: actions/cache@v4
        with:
          path: tool
          key: scopecheck-${{ runner.os }}-${{ vars.SCOPECHECK_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        env:
          GIT: ${{ vars.SCOPECHECK_GIT }}
          REV: ${{ vars.SCOPECHECK_REV }}
        run: |
          rustup update stable
          cargo install --locked --git "$GIT" --rev "$REV" --root tool scopecheck
      - uses: actions/upload-artifact@v4
        with:
          name: tool
          path: tool/bin/scopecheck

  run:
    needs: install
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: tool
          path: ${{ runner.temp }}
      - name: Allow the user namespaces that the sandbox needs
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the runtime
        # Replace this with your runtime's own steps. The sandbox has no network.
        run: python3 -m venv .venv && .venv/bin/pip install .
      - name: Run one shard
        # The `report` job gives the verdict. Only bad usage, status 2, fails this one.
        run: |
          chmod +x "$RUNNER_TEMP/scopecheck"
          "$RUNNER_TEMP/scopecheck" run --subject "$SUBJECT" --baseline "$BASELINE" \
            --shard "$SHARD/$SHARDS" --json "shard-$SHARD.json" || [ $? -ne 2 ]
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json

  report:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: ${{ runner.temp }}
      - name: Merge the shards, and fail on news
        run: |
          chmod +x "$RUNNER_TEMP/scopecheck"
          "$RUNNER_TEMP/scopecheck" report "$RUNNER_TEMP"/shard-*.json --baseline "$BASELINE" \
            --json report/results.json --junit report/junit.xml --html report/index.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: report
