#!/usr/bin/env bash
# Puts autobus on the path of a GitHub Actions job: the binary of the release that the action is
# used at, or else one that is built from the action's own source.
set -euo pipefail

folder=$RUNNER_TEMP/autobus
archive=autobus-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]').tar.gz
mkdir -p "$folder/bin"
cd "$folder"

if [[ -x bin/autobus ]]; then
  echo "autobus is installed already"
elif [[ $REF == v* ]] && gh release download "$REF" --repo "$REPOSITORY" --pattern "$archive" --pattern SHA256SUMS &&
  [[ -f $archive ]]; then
  sha256sum --check --ignore-missing SHA256SUMS
  tar --extract --file "$archive" --directory bin autobus
else
  rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
  rustup toolchain install "$rust" --profile minimal
  cargo "+$rust" install --locked --path "$GITHUB_ACTION_PATH" --root .
fi
echo "$folder/bin" >>"$GITHUB_PATH"
