"""One toolkit's library outgrows the linker, so its oldest archs go, and a runner with them."""

import json

from support.repos import commit

REPOSITORY = {
    "ci/build_wheel.sh": """
        #!/usr/bin/env bash
        TORCH_CUDA_ARCH_LIST="5.0;6.0;7.0;7.5;8.0;8.6"
        case ${CUDA_VERSION} in
            12.8)
                TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST};9.0;10.0;12.0+PTX"
                ;;
            12.6)
                TORCH_CUDA_ARCH_LIST="${TORCH_CUDA_ARCH_LIST};9.0"
                ;;
        esac
        export TORCH_CUDA_ARCH_LIST
        python -m build --wheel
    """,
    ".github/workflows/wheels.yml": """
        on: push
        jobs:
          wheel:
            strategy:
              matrix:
                cuda: ["12.6", "12.8"]
                include:
                  - runner: linux.g3.4xlarge.nvidia.gpu
            runs-on: ${{ matrix.runner }}
            steps:
              - run: ci/build_wheel.sh && pytest
                env:
                  CUDA_VERSION: ${{ matrix.cuda }}
    """,
}


def test_dropping_50_and_60_for_12_8_names_who_loses_and_passes_on_a_g4dn(relcon, tmp_path):
    commit(tmp_path, "Build wheels", REPOSITORY)
    older = relcon.json("arch", "list", "--cuda", "12.6")["effective"]
    assert relcon("check").status == 0

    dropped = relcon.json("arch", "remove", "50,60", "--cuda", "12.8", status=1)
    assert "GTX 1080" in json.dumps(dropped["findings"])
    (error,) = [one for one in dropped["findings"] if one["severity"] == "error"]
    assert error["rule"] == "runner-gpu-unsupported"
    assert "linux.g3.4xlarge.nvidia.gpu has GPU M60" in error["message"]
    assert "CUDA 12.8" in error["message"]
    assert "g4dn" in error["fix"]
    assert relcon.json("arch", "list", "--cuda", "12.6")["effective"] == older
    assert relcon("check").status == 1

    moved = relcon.json("matrix", "set", "12.8", "--runner", "g4dn")
    assert [(row["cuda"], row["gpu"]) for row in moved["rows"]] == [("12.6", "M60"), ("12.8", "T4")]
    assert relcon("check").status == 0
