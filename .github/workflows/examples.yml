# Runs this repository's own action on its examples.
name: Examples

on:
  pull_request:
    paths: [action.yml, "packaging/action/**", "examples/**"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./
        with:
          paths: |
            examples/orders.json
            examples/terraform
