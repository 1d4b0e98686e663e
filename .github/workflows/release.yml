name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p "require('./package.json').version")"
      - run: npm run release
      - name: Test the executable that will be published
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          tar -xzf dist/release/gatehouse-linux-x64.tar.gz -C "$RUNNER_TEMP"
          TEST_EXECUTABLE="$RUNNER_TEMP/gatehouse" .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/release

  # A job of its own, so that no dependency runs beside the token that can write.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: |
          sha256sum --check SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes SHA256SUMS *.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
