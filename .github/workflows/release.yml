# Pushing a tag such as v0.2.0 builds the binaries and the Debian packages, and publishes them.
name: Release

on:
  push:
    tags: ["v[0-9]+.*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest images, since a binary needs at least the C library that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: |
          rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$rust" --profile minimal
          cargo "+$rust" build --release --locked
      - name: Try it, and see that the tag is its version
        run: |
          target/release/autobus check examples/orders.json examples/terraform
          test "$(target/release/autobus --version)" = "autobus ${GITHUB_REF_NAME#v}"
      - name: Pack
        run: |
          mkdir dist
          tar --create --gzip --file "dist/autobus-$(uname -m)-linux.tar.gz" LICENSE --directory target/release autobus
          packaging/deb.sh target/release/autobus dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum autobus* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" autobus* SHA256SUMS --repo "$GITHUB_REPOSITORY" --verify-tag \
            --notes "CHANGELOG.md says what changed, and how to upgrade."
