name: scopecheck
description: Checks an agent runtime for leaks between its users, and fails the job on news

inputs:
  subject:
    description: What to check, as for --subject, such as conformance/recipe.toml:.venv
    required: false
  install:
    description: In place of a subject, a recipe and a release to install and check, such as "goose 1.50.0"
    required: false
  baseline:
    description: The file of known failures. With one, only news fails the job
    required: false
  arguments:
    description: More words for `scopecheck run`, such as "--strict chat". No shell reads them, so blanks alone divide them
    required: false
  reports:
    description: The folder for results.json, junit.xml and index.html
    default: scopecheck-report

runs:
  using: composite
  steps:
    # An action's folder has no history, so its sources name the build.
    - id: sources
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        digest=$(find Cargo.* harness fixtures reference-impl scenarios -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "digest=${digest%% *}" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/scopecheck
        key: scopecheck-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install stable --profile minimal --no-self-update
        cargo +stable install --locked --path "$GITHUB_ACTION_PATH/harness/cli" --root "$RUNNER_TEMP/scopecheck"
    # It is saved at once, since a job that finds a leak saves nothing at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/scopecheck
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - name: Allow the user namespaces that the sandbox needs
      if: runner.environment == 'github-hosted'
      shell: bash
      run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
    - name: Run scopecheck
      shell: bash
      env:
        SCOPECHECK: ${{ runner.temp }}/scopecheck/bin/scopecheck
        SUBJECT: ${{ inputs.subject }}
        INSTALL: ${{ inputs.install }}
        BASELINE: ${{ inputs.baseline }}
        ARGUMENTS: ${{ inputs.arguments }}
        REPORTS: ${{ inputs.reports }}
      run: '"$GITHUB_ACTION_PATH/ci/action"'
