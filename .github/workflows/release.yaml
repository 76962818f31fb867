# NOT RUN: this has been checked with actionlint, and has never run on GitHub.
#
# A tag such as v0.1.0 gives a release with each architecture's program and image archive, the chart, and checksums.
# To push the image too, set the variable IMAGE to its repository, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  image:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y buildah
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: image/build "dist/endpointslice-controller-$ARCH.oci.tar"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.arch }}
          path: dist

  program:
    strategy:
      matrix:
        include:
          - { arch: amd64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    # For its older glibc.
    container: rust:1.95-bookworm
    env:
      TARBALL: dist/endpointslice-controller-linux-${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v4
      - run: |
          image/tarball "$TARBALL"
          test "v$(target/release/endpointslice-controller --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: program-${{ matrix.arch }}
          path: dist

  publish:
    needs: [image, program]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      IMAGE: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Push the image, and name it in the chart
        if: env.IMAGE != ''
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          buildah login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          buildah manifest create release
          for archive in dist/*.oci.tar; do buildah manifest add release "oci-archive:$archive"; done
          buildah manifest push --all release "docker://$IMAGE:${GITHUB_REF_NAME#v}"
          sed -i "s|^  repository: .*|  repository: $IMAGE|" config/chart/values.yaml
      - name: Release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          helm package config/chart --version "$version" --app-version "$version" --destination dist
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --generate-notes dist/* SHA256SUMS
