name: shakedown
description: Install a pinned release of shakedown, run your tests with it, and publish the summary
branding: { icon: check-circle, color: green }

inputs:
  version:
    description: The release to install, such as 0.1.0
    required: true
  sha256:
    description: The checksum that its archive must have. By default, the one that the release publishes.
  run:
    description: The Bash commands to run. An empty string only installs shakedown.
    default: shakedown
  working-directory:
    description: Where to run them
    default: .
  evidence:
    description: The directory that gets summary.md, relative to working-directory
    default: .compose-sandbox-logs
  releases:
    description: The URL below which each release has a directory vVERSION. By default, this repository's releases.

runs:
  using: composite
  steps:
    - name: Install shakedown
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        RELEASES: ${{ inputs.releases }}
        REPOSITORY: ${{ github.action_repository || github.repository }}
      run: |
        if [[ ! $VERSION =~ ^v?[0-9]+\.[0-9]+\.[0-9]+$ ]]; then
          echo "error: the input version must name one release, such as 0.1.0" >&2
          exit 1
        fi
        releases=${RELEASES:-$GITHUB_SERVER_URL/$REPOSITORY/releases/download}
        "$GITHUB_ACTION_PATH/packaging/install" "${releases%/}/v${VERSION#v}" "$RUNNER_TEMP/shakedown" "$SHA256"
        echo "$RUNNER_TEMP/shakedown" >> "$GITHUB_PATH"

    - name: Run shakedown
      id: run
      if: ${{ inputs.run != '' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SHAKEDOWN_ACTION_RUN: ${{ inputs.run }}
      # With exec, the signal that cancels a job reaches shakedown, if that is the last command.
      run: |
        touch "$RUNNER_TEMP/shakedown/started"
        exec env -u SHAKEDOWN_ACTION_RUN bash -e -o pipefail -c "$SHAKEDOWN_ACTION_RUN"

    - name: Publish the summary
      if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        EVIDENCE: ${{ inputs.evidence }}
      # A run that is refused leaves the summary of an earlier one in place.
      run: |
        if [[ $RUNNER_TEMP/shakedown/started -nt $EVIDENCE/summary.md ]]; then
          echo '::notice::shakedown wrote no summary. It needs "markdown" in evidence.formats, and the input evidence must name the evidence directory.'
        else
          cat -- "$EVIDENCE/summary.md" >> "$GITHUB_STEP_SUMMARY"
        fi
