"""Small repositories in the shapes that real projects give their matrices."""

PRODUCT = """
    on: push
    jobs:
      build:
        strategy:
          matrix:
            os: [ubuntu-22.04, windows-2022]  # hosted
            cuda: ["12.6.3", "12.8.1", "12.9.1"]
            exclude:
              - cuda: "12.9.1"
                os: windows-2022
            include:
              - cuda: "12.8.1"
                index: https://example.invalid/whl/cu128
              - os: ubuntu-22.04-arm
                cuda: "12.8.1"
        runs-on: ${{ matrix.os }}
        steps:
          - run: ./build.sh
            env:
              CUDA_VERSION: ${{ matrix.cuda }}
"""

IMAGES = {
    ".github/workflows/images.yml": """
        on: push
        jobs:
          cu121:
            uses: ./.github/workflows/image.yml
            with:
              base-tag: 12.1.1-cudnn8-devel-ubuntu22.04
              cuda-version: "12.1.1"
              cuda-short: "12.1"
              nccl-version: 2.18.3-1
              gcc-version: "12.1"

          cu122:
            uses: ./.github/workflows/image.yml
            with:
              base-tag: 12.2.0-devel-ubuntu22.04  # no cuDNN image yet
              cuda-version: "12.2.0"
              cuda-short: "12.2"
              nccl-version: 2.18.3-1
              cudnn-version: "8.9.3.*-1+cuda12.?"

          publish:
            needs: [cu121, cu122]
            runs-on: ubuntu-latest
            steps:
              - run: ./publish.sh
    """,
    ".github/workflows/image.yml": """
        on:
          workflow_call:
            inputs:
              base-tag: {type: string, required: true}
              cuda-version: {type: string, required: true}
              cuda-short: {type: string, required: true}
              nccl-version: {type: string, required: true}
              cudnn-version: {type: string}
              gcc-version: {type: string}
        jobs:
          image:
            runs-on: builder
            steps:
              - uses: docker/build-push-action@v6
                with:
                  build-args: |
                    BASE=nvidia/cuda:${{ inputs.base-tag }}
                    CUDA_SHORT=${{ inputs.cuda-short }}
                    NCCL=${{ inputs.nccl-version }}
                    CUDNN=${{ inputs.cudnn-version }}
    """,
    "Dockerfile": """
        ARG BASE=nvidia/cuda:12.1.1-cudnn8-devel-ubuntu22.04
        FROM ${BASE}
        ARG CUDA_SHORT=12.1
        ARG NCCL=2.18.3-1
        ARG CUDNN=""
        RUN apt-get install -y libnccl2=${NCCL}+cuda${CUDA_SHORT} \\
            && if [ -n "$CUDNN" ]; then apt-get install -y "libcudnn8=${CUDNN}"; fi
    """,
}

AZURE = {
    "ci/wheels.yml": """
        variables:
          next: '12.8'
        stages:
        - template: templates/wheel.yml
          parameters:
            stage_name: Wheel_cuda118
            cuda_version: '11.8'
            cuda_architectures: 60;70;80
            pool: Linux-GPU-T4

        - ${{ if eq(parameters.nightly, true) }}:
          - template: templates/wheel.yml
            parameters:
              stage_name: Nightly
              cuda_version: 12.10
        - template: templates/wheel.yml
          parameters: {stage_name: Next, cuda_version: $(next)}
        - template: templates/docs.yml
    """,
    "ci/templates/wheel.yml": """
        parameters:
        - name: stage_name
        - name: cuda_version
        - name: cuda_architectures
          default: '80'
        - name: cudnn_version
          default: 9.5.1
        - name: pool
          default: Linux-CPU
        stages:
        - stage: ${{ parameters.stage_name }}
          pool: ${{ parameters.pool }}
    """,
}

TABLES = """
    # Größen first
    CUDA_ARCHES = ["12.6", "12.9"]
    CUDA_FULL_VERSION = {"12.6": "12.6.3", "12.9": "12.9.1"}
    ROCM_ARCHES = ["6.3", "6.4"]
    REQUIREMENTS = {
        "12.6": (
            "nvidia-cudnn-cu12==9.5.1.17; platform_system == 'Linux' | "
            "nvidia-nccl-cu12==2.21.5; platform_system == 'Linux'"
        ),
        "12.9": (
            "nvidia-cuda-runtime-cu12==12.9.79 | "  # a component
            "nvidia-cudnn-cu12==9.10.2.21; platform_system == 'Linux' | "
            "nvidia-nccl-cu12==2.27.5; platform_system == 'Linux'"
        ),
        "xpu": "intel-sycl-rt==2025.0.2",
    }
"""


def columns(relcon, *names):
    """The named columns of each row that `matrix list` gives."""
    rows = relcon.json("matrix", "list")["rows"]
    return [tuple(row[name] for name in names) for row in rows]
