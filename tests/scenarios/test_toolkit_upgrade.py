"""CUDA 13.0 joins the matrix and 12.9 leaves it."""

from support.repos import commit

REPOSITORY = {
    ".github/scripts/build_matrix.py": """
        CUDA_ARCHES = ["12.6", "12.9"]
        CUDA_ARCHES_FULL_VERSION = {
            "12.6": "12.6.3",
            "12.9": "12.9.1",
        }
        EXTRA_REQUIREMENTS = {
            "12.6": "nvidia-cudnn-cu12==9.10.2.21 | nvidia-nccl-cu12==2.27.5",
            "12.9": "nvidia-cudnn-cu12==9.10.2.21 | nvidia-nccl-cu12==2.27.5",
        }
    """,
    "ci/build_cuda.sh": """
        case ${CUDA_VERSION} in
            12.6) TORCH_CUDA_ARCH_LIST="5.0;6.0;7.0;7.5;8.0;9.0" ;;
            *) TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0;9.0;12.0+PTX" ;;
        esac
        export TORCH_CUDA_ARCH_LIST
    """,
    "cmake/cuda.cmake": """
        if(STATIC_CUDA)
          target_link_libraries(kernels PRIVATE CUDA::cufft_static_nocallback)
        else()
          target_link_libraries(kernels PRIVATE CUDA::cufft)
        endif()
    """,
    "RELEASE.md": "Wheels are built for CUDA 12.6 and 12.9.\n",
    "docs/install.md": "pip install kernels --index-url https://example.invalid/whl/cu129\n",
    "CHANGELOG.md": "Add wheels for CUDA 12.9.\n",
}


def places(findings, *rules):
    return {(one["rule"], one["path"]) for one in findings if one["rule"] in rules}


def test_adding_13_0_and_removing_12_9_flags_what_is_left_behind(relcon, tmp_path):
    commit(tmp_path, "Build for CUDA 12.9", REPOSITORY)
    rules = ("arch-unsupported", "removed-library", "cudnn-unsupported", "stale-version")
    assert places(relcon.json("check")["findings"], *rules) == set()

    added = relcon.json("matrix", "add", "--like", "12.9", "--cuda", "13.0", status=1)["findings"]
    lacking = {
        ("arch-unsupported", "ci/build_cuda.sh"),
        ("removed-library", "cmake/cuda.cmake"),
        ("cudnn-unsupported", ".github/scripts/build_matrix.py"),
    }
    assert places(added, *rules) == lacking
    assert "CUDA 13.0 cannot build sm_70" in [finding["message"] for finding in added]

    removed = relcon.json("matrix", "remove", "12.9")
    assert [row["cuda"] for row in removed["rows"]] == ["12.6.3", "13.0.0"]
    stale = {("stale-version", "RELEASE.md"), ("stale-version", "docs/install.md")}
    assert places(removed["findings"], *rules) == stale

    commit(tmp_path, "Move from CUDA 12.9 to 13.0", {})
    assert places(relcon.json("check", status=1)["findings"], *rules) == lacking | stale
