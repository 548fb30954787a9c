# Builds and publishes the packages for a version tag. See docs/releasing.md.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95
      - run: packaging/build
      - name: Check that each binary is the tagged version, and that it works
        run: |
          for archive in target/packages/*.tar.gz; do
            tar -xzf "$archive" -C "$RUNNER_TEMP"
            test "$("$RUNNER_TEMP/shakedown" --version)" = "shakedown ${GITHUB_REF_NAME#v}"
            "$RUNNER_TEMP/shakedown" --cwd examples/quickstart
          done
      - name: Leave the npm launcher, which is the same everywhere, to one job
        if: ${{ strategy.job-index != 0 }}
        run: rm "target/packages/shakedown-cli-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/packages/
          if-no-files-found: error

  # Cargo compiles each crate from its package, so a file that a package lacks fails the release.
  # No WebAssembly target is installed, as users have none either.
  crates:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95
      - name: Check that the crate names this repository, as npm and cargo-binstall need
        if: ${{ vars.PUBLISH_TO_REGISTRIES == 'true' }}
        run: grep -Fx "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" host/Cargo.toml
      - run: cargo package --locked --package 'shakedown*'

  release:
    needs: [build, crates]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Add the names that copies of the first pinned-plugins.yml download
        run: |
          for archive in *-gnu.tar.gz *-darwin.tar.gz; do cp "$archive" "${archive/-cli/}"; done
          sha256sum shakedown*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

  pypi:
    needs: release
    if: ${{ vars.PUBLISH_TO_REGISTRIES == 'true' }}
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: mkdir dist && mv ./*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1

  npm:
    needs: release
    if: ${{ vars.PUBLISH_TO_REGISTRIES == 'true' }}
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Publish the binaries, and then the launcher that depends on them
        run: |
          for package in ./shakedown-cli-{linux,darwin}-*.tgz "./shakedown-cli-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "$package"
          done

  crates-io:
    needs: release
    if: ${{ vars.PUBLISH_TO_REGISTRIES == 'true' }}
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95
      - id: login
        uses: rust-lang/crates-io-auth-action@v1
      - run: cargo publish --locked --no-verify --package 'shakedown*'
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.login.outputs.token }}
