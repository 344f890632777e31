# Builds the wheel and the archive of a tag, tests them in bare systems, and drafts a release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # The test mounts /proc in the roots that it makes.
      options: --privileged
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Build and test
        run: scripts/build --only-prepare && test/full/bare-roots
      - name: The version is the tag's
        run: test -e "build/wheels/ingot-${GITHUB_REF_NAME#v}-linux-x86_64.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: build/wheels

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wheels
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." ingot-*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
