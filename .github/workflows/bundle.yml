name: Bundle

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu, since a bundle needs the C library that built it, or a later one.
          - { os: ubuntu-22.04, program: dist/Fireside/fireside }
          - { os: windows-2022, program: dist/Fireside/fireside-cli.exe }
          - { os: macos-15, program: dist/Fireside.app/Contents/MacOS/fireside }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    defaults:
      run:
        shell: bash
    env:
      XDG_CACHE_HOME: ${{ github.workspace }}/.build_cache
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Keep the compiled engines
        uses: actions/cache@v4
        with:
          path: .build_cache/fireside-build
          key: engine-${{ matrix.os }}-${{ hashFiles('pyproject.toml', 'packaging/*.cmake') }}
          restore-keys: engine-${{ matrix.os }}-
      - name: Install Qt's system libraries
        if: runner.os == 'Linux'
        run: sudo python3 packaging/qt_libraries.py
      - name: Install the Vulkan SDK
        if: runner.os != 'macOS'
        uses: jakoch/install-vulkan-sdk-action@v1
        with:
          install_runtime: true
          cache: true
      - name: Build
        run: python packaging/bootstrap.py bundle
      - name: Start its engine
        run: ${{ matrix.program }} doctor
      - uses: actions/upload-artifact@v4
        with:
          name: fireside-${{ matrix.os }}
          if-no-files-found: error
          path: |
            dist/*.deb
            dist/*.tar.xz
            dist/*.zip
            dist/*.dmg
