name: wheels
on: [push, pull_request]

jobs:
  wheel:
    strategy:
      matrix:
        include:
          - cuda: "12.6"
            cudnn: "9.5.1"
            runner: linux.g4dn.xlarge
          - cuda: "12.9"
            cudnn: "9.10.2"
            runner: linux.g4dn.xlarge
    runs-on: ${{ matrix.runner }}
    env:
      CUDA_VERSION: ${{ matrix.cuda }}
      CUDNN_VERSION: ${{ matrix.cudnn }}
    steps:
      - uses: actions/checkout@v4
      - run: sh ci/build.sh
