# A job that runs only pinned plugins, with a released binary. To use it in your own project,
# copy it, change `on` and PROJECT, and replace `uses: ./` with `uses: OWNER/shakedown@vVERSION`.
name: pinned plugins

on: workflow_dispatch

permissions:
  contents: read

env:
  # The directory that holds shakedown.json and shakedown.lock.
  PROJECT: examples/plugins/pinned

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - id: lock
        run: echo "version=$(jq -r .shakedown "$PROJECT/shakedown.lock")" >> "$GITHUB_OUTPUT"

      # Downloads only. They are checked against the lock on every load; compiled code is not.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shakedown/plugins
          key: shakedown-plugins-${{ hashFiles('**/shakedown.lock') }}

      - uses: ./
        with:
          version: ${{ steps.lock.outputs.version }}
          working-directory: ${{ env.PROJECT }}
          run: |
            shakedown plugin fetch
            shakedown run --locked

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: evidence
          path: ${{ env.PROJECT }}/.compose-sandbox-logs
          include-hidden-files: true
