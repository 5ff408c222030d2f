name: scopecheck
on: [push, pull_request]
jobs:
  leaks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: python3 -m venv .venv && .venv/bin/pip install . # Install your runtime.
      - uses: OWNER/scopecheck@COMMIT # The repository that you got scopecheck from.
        with:
          subject: conformance/recipe.toml:.venv
          baseline: conformance/baseline.toml
