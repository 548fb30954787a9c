# A job that runs only pinned plugins, with a released binary. To use it in your own project,
# copy it, change `on`, and set the two variables below.
name: pinned plugins

on: workflow_dispatch

permissions:
  contents: read

env:
  # The repository whose releases hold the binary.
  RELEASES: ${{ github.repository }}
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

      - name: Install the release that the lock names
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=$(jq -r .shakedown "$PROJECT/shakedown.lock")
          archive=shakedown-x86_64-unknown-linux-gnu.tar.gz
          mkdir "$RUNNER_TEMP/shakedown"
          cd "$RUNNER_TEMP/shakedown"
          gh release download "v$version" --repo "$RELEASES" --pattern "$archive" --pattern SHA256SUMS
          sha256sum --check --ignore-missing SHA256SUMS
          tar -xzf "$archive"
          echo "$PWD" >> "$GITHUB_PATH"

      # Downloads only. They are checked against the lock on every load; compiled code is not.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shakedown/plugins
          key: shakedown-plugins-${{ hashFiles('**/shakedown.lock') }}

      - run: shakedown plugin fetch --cwd "$PROJECT"
      - run: shakedown run --locked --cwd "$PROJECT"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: evidence
          path: ${{ env.PROJECT }}/.compose-sandbox-logs
          include-hidden-files: true
