"""Lists that are copied through a test on each entry."""

import pytest
from packaging.version import Version

from relcon.checks.runner import CheckRequest, check
from relcon.errors import RelconError
from relcon.project import Project
from relcon.release.model import Release
from support.lists import Tree

BY_TOOLKIT = {
    "CMakeLists.txt": """
        set(ALL_CUDA_ARCHS 50 70 80 90)
        set(ARCHS "")
        foreach(a ${ALL_CUDA_ARCHS})
          if(CUDAToolkit_VERSION VERSION_LESS 13.0 OR a GREATER_EQUAL 75)
            list(APPEND ARCHS ${a})
          endif()
        endforeach()
        set(CMAKE_CUDA_ARCHITECTURES ${ARCHS})
    """,
    "setup.py": """
        CUDA_ARCHS = [50, 70, 80, 90]
        lowest = 75 if cuda_version >= (13, 0) else 50
        archs = [a for a in CUDA_ARCHS if a >= lowest]
        flags = [f"-gencode=arch=compute_{a},code=sm_{a}" for a in archs]
    """,
}
BY_THE_COMPILER = {
    "build.sh:3": """
        CUDA_ARCHS="50 70 80 90"
        for a in $CUDA_ARCHS; do
          if nvcc --list-gpu-arch | grep -q compute_$a; then
            FLAGS="$FLAGS -gencode arch=compute_$a,code=sm_$a"
          fi
        done
    """,
    "CMakeLists.txt:4": """
        set(CANDIDATE_CUDA_ARCHS 50 70 80 90)
        foreach(a ${CANDIDATE_CUDA_ARCHS})
          check_compiler_flag(CUDA -arch=sm_${a} HAVE_${a})
          if(HAVE_${a})
            list(APPEND CMAKE_CUDA_ARCHITECTURES ${a})
          endif()
        endforeach()
    """,
    "setup.py:4": """
        CUDA_ARCHS = [50, 70, 80, 90]
        flags = []
        for a in CUDA_ARCHS:
            if a not in nvcc_archs():
                continue
            flags += [f"-gencode=arch=compute_{a},code=sm_{a}"]
    """,
    "Makefile:3": """
        CUDA_ARCHS := 50 70 80 90
        KNOWN := $(shell nvcc --list-gpu-arch | sed s/compute_//)
        FLAGS := $(foreach a,$(filter $(KNOWN),$(CUDA_ARCHS)),-gencode arch=compute_$a,code=sm_$a)
    """.replace("$a", "$(a)"),
}


def unsupported(tree):
    config = {"relcon.toml": "[targets.wheel]\ncuda = '13.0'\n"}
    release = Release.of(Project.open(Tree(tree.root, config).root))
    return check(release, CheckRequest.on_sources({}, select=["arch-unsupported"]))


def sass(effective):
    return [each.partition(" /")[0] for each in effective]


@pytest.mark.parametrize("path", BY_TOOLKIT)
def test_a_filter_by_toolkit_is_a_step_of_the_list(tmp_path, path):
    tree = Tree(tmp_path, {path: BY_TOOLKIT[path]})
    assert sass(tree.effective("12.8")) == ["50 70 80 90"]
    assert sass(tree.effective("13.0")) == ["80 90"]
    tree.edit(add="120", remove="80")
    assert sass(tree.effective("13.0")) == ["90 120"]
    assert not unsupported(tree).findings


@pytest.mark.parametrize("place", BY_THE_COMPILER)
def test_what_an_undecided_filter_lets_through_is_unknown(tmp_path, place):
    path = place.partition(":")[0]
    tree = Tree(tmp_path, {path: BY_THE_COMPILER[place]})
    checked = unsupported(tree)
    assert not checked.findings
    assert f"part of a list is unknown: {place} filters it" in [s.why for s in checked.skipped]
    tree.edit(add="120")
    assert tree.read(path).splitlines()[0].strip('")]').endswith(" 120")


@pytest.mark.parametrize(
    "test",
    ["a GREATER_EQUAL 80", "a IN_LIST FAST", "CUDA_VERSION VERSION_GREATER 12 AND a GREATER 75"],
)
def test_a_selection_for_some_kernels_leaves_the_list_whole(tmp_path, test):
    lists = f"""
        set(OUR_CUDA_ARCHS 50 70 80 90)
        set(FAST 80 90)
        foreach(a ${{OUR_CUDA_ARCHS}})
          if({test})
            list(APPEND FLASH_CUDA_ARCHS ${{a}})
          endif()
        endforeach()
    """
    (finding,) = unsupported(Tree(tmp_path, {"CMakeLists.txt": lists})).findings
    assert finding.message == "CUDA 13.0 cannot build sm_50, sm_70"


def test_a_build_tool_gets_its_own_variable_whole(tmp_path):
    lists = BY_THE_COMPILER["CMakeLists.txt:4"].replace("CMAKE_CUDA_ARCHITECTURES", "USABLE")
    lists = lists.replace("CANDIDATE_CUDA_ARCHS", "CMAKE_CUDA_ARCHITECTURES")
    assert unsupported(Tree(tmp_path, {"CMakeLists.txt": lists})).findings


def test_a_test_that_only_adds_a_flag_is_no_filter(tmp_path):
    script = """
        CUDA_ARCHS="70 80 90"
        for a in $CUDA_ARCHS; do
          FLAGS="$FLAGS -gencode arch=compute_$a,code=sm_$a"
          if [ "$a" = "$PTX_FOR" ]; then FLAGS="$FLAGS -gencode arch=compute_$a,code=compute_$a"; fi
        done
    """
    assert unsupported(Tree(tmp_path, {"build.sh": script})).findings


def test_cmakes_suffixes_pass_a_comparison_of_numbers(tmp_path):
    tree = Tree(tmp_path, {"CMakeLists.txt": BY_TOOLKIT["CMakeLists.txt"]})
    tree.edit(add="compute_120", remove="sm_90")
    assert tree.effective("13.0") == ["80 /80 /90 /120"]


def test_ptx_alone_cannot_be_added_to_bare_numbers(tmp_path):
    tree = Tree(tmp_path, {"CMakeLists.txt": BY_THE_COMPILER["CMakeLists.txt:4"]})
    with pytest.raises(RelconError, match="does not say which of its archs get PTX"):
        tree.edit(add="compute_120")


def test_archs_that_a_loop_spells_and_asks_the_compiler_about_are_not_judged(tmp_path):
    script = """
        flags = ["-gencode=arch=compute_80,code=compute_80"]
        for x in ["50", "70", "80"]:
            if nvcc_knows(x):
                flags.append(f"-gencode=arch=compute_{x},code=sm_{x}")
    """
    tree = Tree(tmp_path, {"setup.py": script})
    request = CheckRequest(select=["arch-unsupported"], overrides={"cuda": Version("13.0")})
    result = check(Release.of(Project.open(tree.root)), request)
    assert not result.findings
    assert "setup.py:3 filters it" in result.skipped[0].why


def test_a_test_that_only_chooses_how_an_entry_is_spelled_holds_none_back(tmp_path):
    script = """
        set(CUDA_ARCH "50;80" CACHE STRING "")
        foreach(each ${CUDA_ARCH})
          if(each STREQUAL "21")
            list(APPEND CUDA_NVCC_FLAGS -gencode=arch=compute_20,code=sm_21)
          else()
            list(APPEND CUDA_NVCC_FLAGS -gencode=arch=compute_${each},code=sm_${each})
          endif()
        endforeach()
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    assert tree.effective() == ["50 80"]
    assert not tree.edit(add="90").change.omissions
    assert tree.effective() == ["50 80 90"]


def test_a_filter_with_a_fallback_is_still_a_filter(tmp_path):
    script = """
        CUDA_ARCHS="80 120"
        for a in $CUDA_ARCHS; do
          if nvcc --list-gpu-arch | grep -q compute_$a; then
            FLAGS="$FLAGS -gencode arch=compute_$a,code=sm_$a"
          else
            FLAGS="$FLAGS -gencode arch=compute_80,code=compute_80"
          fi
        done
    """
    assert "build.sh:3 filters it" in Tree(tmp_path, {"build.sh": script}).effective("12.6")
