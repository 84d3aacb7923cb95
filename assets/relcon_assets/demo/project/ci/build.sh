#!/bin/sh
# Builds the wheel from nothing, with the nvcc on PATH.
set -eu

export CUDAARCHS="${CUDAARCHS:-75;80;86;89;90}"

rm -rf build
make -j2 wheel
