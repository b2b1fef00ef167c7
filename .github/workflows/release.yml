# Pushing the tag desktop-v<version> drafts a release. docs/releasing.md names the settings that this needs.
name: Release

on:
  push:
    tags: ["desktop-v*"]

permissions:
  contents: read

env:
  HERMES_RELAY_RELEASE_REPO: ${{ github.repository }}
  HERMES_RELAY_RELEASE_KEY: ${{ vars.RELEASE_PUBLIC_KEY }}
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  build:
    strategy:
      matrix:
        include:
          # An older C library cannot read the static program's packed relocations.
          - { name: static, os: ubuntu-24.04, parts: linux-x64 }
          # The oldest runners, so that the programs ask for an old C library.
          - { name: linux, os: ubuntu-22.04, parts: tray-linux-x64 }
          - { name: arm, os: ubuntu-22.04-arm, parts: linux-arm64 tray-linux-arm64 }
          - { name: windows, os: ubuntu-24.04, parts: win-x64 tray-win-x64 bundle, packages: gcc-mingw-w64-x86-64-win32 nsis }
          - { name: macos, os: macos-latest, parts: darwin-arm64 darwin-x64 tray-darwin-arm64 tray-darwin-x64 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - if: matrix.packages
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends ${{ matrix.packages }}
      - run: packaging/release ${{ matrix.parts }}
      - uses: actions/upload-artifact@v5
        with: { name: "${{ matrix.name }}", path: dist }

  publish:
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: { path: dist, merge-multiple: true }
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends minisign
      - name: Sign
        env:
          SECRET_KEY: ${{ secrets.RELEASE_SECRET_KEY }}
          HERMES_RELAY_SIGNING_KEY: ${{ runner.temp }}/signing.key
        run: |
          printf '%s\n' "$SECRET_KEY" >"$HERMES_RELAY_SIGNING_KEY"
          packaging/release sign
          # Fails if the tag is not the version in Cargo.toml.
          grep -xF "trusted comment: hermes-relay $GITHUB_REF_NAME" dist/SHA256SUMS.txt.minisig
      - run: gh release create "$GITHUB_REF_NAME" --draft --notes-file CHANGELOG.md dist/*
        env:
          GH_TOKEN: ${{ github.token }}
