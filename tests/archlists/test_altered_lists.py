"""Lists that a script goes on to change: by a function, an inline test, a suffix or a loop."""

import pytest

from relcon.errors import RelconError
from support.lists import Tree, text

WHEEL = text("""
    without() {
        local kept="$1"; shift
        for sm in "$@"; do kept="${kept//${sm};/}"; done
        echo "$kept"
    }
    for_arm() {
        # No Arm server has these.
        echo "$(without "$1" "7.5" "8.6")"
    }
    TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6;9.0"
    case $CUDA_VERSION in
      12.8) TORCH_CUDA_ARCH_LIST=$(without "$TORCH_CUDA_ARCH_LIST" 8.0) ;;
      13.0) TORCH_CUDA_ARCH_LIST="7.5;9.0;$([[ $CPU == aarch64 ]] && echo "11.0;")12.0+PTX" ;;
    esac
    [[ $CPU == aarch64 ]] && TORCH_CUDA_ARCH_LIST=$(for_arm "$TORCH_CUDA_ARCH_LIST")
""")

TRAILING = 'SMS="7.5;8.6;9.0"\nexport TORCH_CUDA_ARCH_LIST="${SMS}+PTX"\n'


@pytest.mark.parametrize(
    ("cuda", "cpu", "archs"),
    [
        ("12.6", "x86_64", "75 80 86 90"),
        ("12.6", "aarch64", "80 90"),
        ("12.8", "x86_64", "75 86 90"),
        ("13.0", "x86_64", "75 90 120 /120"),
        ("13.0", "aarch64", "90 110 120 /120"),
    ],
)
def test_removing_functions_and_inline_tests_are_followed(tmp_path, cuda, cpu, archs):
    assert Tree(tmp_path, {"wheel.sh": WHEEL}).effective(cuda, cpu=cpu) == [archs]


def test_an_early_return_is_followed(tmp_path):
    script = WHEEL.replace("; shift", '; shift; [ -n "$KEEP" ] && return')
    tree = Tree(tmp_path, {"wheel.sh": script})
    assert tree.effective("12.8", cpu="x86_64") == ['it depends on `-n "$KEEP"`']


def test_a_list_with_an_inline_test_is_edited_around_it(tmp_path):
    tree = Tree(tmp_path, {"wheel.sh": WHEEL})
    assert tree.sites() == ["10 list 75 80 86 90", "13 list 75 90 120 /120", "13 fragment 110"]
    tree.edit(remove="90", cuda="13.0")
    assert tree.read("wheel.sh") == WHEEL.replace("7.5;9.0;$", "7.5;$")
    tree.edit(add="90", cuda="13.0")
    assert tree.read("wheel.sh") == WHEEL


def test_ptx_after_a_variable_goes_with_its_last_entry(tmp_path):
    tree = Tree(tmp_path, {"build.sh": TRAILING})
    assert tree.effective() == ["75 86 90 /90"]
    tree.edit(remove="sm_90")
    assert tree.read("build.sh") == TRAILING.replace(";9.0", "")
    assert tree.effective() == ["75 86 /86"]
    tree.edit(add="90")
    assert tree.read("build.sh") == TRAILING


@pytest.mark.parametrize("edit", [{"remove": "compute_90"}, {"add": "compute_120"}])
def test_ptx_after_a_variable_is_neither_dropped_nor_doubled(tmp_path, edit):
    with pytest.raises(RelconError, match="did not say what was asked"):
        Tree(tmp_path, {"build.sh": TRAILING}).plan(**edit)


def test_a_cmake_loop_that_tidies_a_list_keeps_its_entries(tmp_path):
    script = """
        if(CMAKE_CUDA_ARCHITECTURES STREQUAL "native")
          set(CMAKE_CUDA_ARCHITECTURES "${DETECTED}")
        endif()
        if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
          set(CMAKE_CUDA_ARCHITECTURES "75;90")
        endif()
        foreach(sm IN LISTS CMAKE_CUDA_ARCHITECTURES)
          if(sm MATCHES "^([0-9]+)a$")
            list(APPEND PLAIN ${CMAKE_MATCH_1})
          elseif(sm MATCHES "^([0-9]+)$")
            list(APPEND PLAIN ${CMAKE_MATCH_1})
          endif()
        endforeach()
        set(CMAKE_CUDA_ARCHITECTURES ${PLAIN})
        set(ARCHITECTURES_WITH_TMA "90" "100")
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": text(script)})
    assert tree.sites() == ["5 list 75 90 /75 /90", "15 subset 90 100 /?"]
    assert tree.effective() == ["75 90 /75 /90"]


def test_whole_numbers_for_torch_leave_the_ptx_unknown(tmp_path):
    table = 'TORCH_CUDA_ARCH_LIST_BY_TOOLKIT = {"12.6": {80, 90}}\n'
    assert Tree(tmp_path, {"ci/env.py": table}).sites() == ["1 list 80 90 /?"]


def test_nix_lists_keep_their_form_and_computed_values_are_shown(tmp_path):
    package = text("""
        cudaCapabilities = [ "7.5" "8.6" ];
        env.TORCH_CUDA_ARCH_LIST = lib.concatStringsSep ";" cudaCapabilities;
        (lib.cmakeFeature "CMAKE_CUDA_ARCHITECTURES" flags.cmakeCudaArchitecturesString)
    """)
    tree = Tree(tmp_path, {"package.nix": package})
    assert tree.sites() == ["1 list 75 86 /?", "2 unresolved /?", "3 unresolved /?"]
    tree.edit(remove="75")
    tree.edit(add="75")
    assert tree.read("package.nix") == package


def test_lines_that_end_in_cr_alone_are_skipped_with_that_reason(relcon, tmp_path):
    workflow = "env:\r  CUDAARCHS: 75\rjobs:\r  a: {env: {CUDA: 12.8}}\r"
    Tree(tmp_path, {".github/workflows/ci.yml": workflow})
    assert "lines end in CR alone" in relcon("arch", "list").out
    assert "lines end in CR alone" in relcon("matrix", "list").out


def test_a_list_stays_resolved_when_one_of_its_pieces_is_emptied(tmp_path):
    makefile = "OLD = -gencode=arch=compute_60,code=sm_60\nNEW = -arch=sm_90\nALL = $(OLD) $(NEW)\n"
    tree = Tree(tmp_path, {"Makefile": makefile, "wheel.sh": WHEEL})
    tree.edit(remove="60,110")
    assert tree.effective("13.0", cpu="aarch64") == ["90 /90", "90 120 /120"]


def test_a_suffix_that_a_loop_may_give_leaves_the_list_unresolved(tmp_path):
    script = """
        set(CMAKE_CUDA_ARCHITECTURES "75;90")
        foreach(sm IN LISTS CMAKE_CUDA_ARCHITECTURES)
          if(sm IN_LIST FAST)
            list(APPEND SUFFIXED "${sm}a-real")
          else()
            list(APPEND SUFFIXED "${sm}-real")
          endif()
        endforeach()
        set(CMAKE_CUDA_ARCHITECTURES ${SUFFIXED})
    """
    assert Tree(tmp_path, {"CMakeLists.txt": text(script)}).effective() == [
        "it depends on `sm IN_LIST FAST`"
    ]


def test_another_toolkits_arch_is_not_taken_as_already_added(tmp_path):
    lists = """
        detect_archs(CUDAARCHS)
        if(CUDA_VERSION VERSION_GREATER_EQUAL 13.0)
          list(APPEND CUDAARCHS 90)
        else()
          list(APPEND CUDAARCHS 80)
        endif()
    """
    tree = Tree(tmp_path, {"a.cmake": lists})
    assert not tree.plan(add="90", cuda="13.0").change
    with pytest.raises(RelconError, match="only adds to a list that code computes"):
        tree.plan(add="90", cuda="12.8")


def test_cmakes_own_major_is_compared_as_the_whole_number_that_it_is(tmp_path):
    script = """
        set(CUDAARCHS 80)
        if(${CUDAToolkit_VERSION_MAJOR} VERSION_LESS 12.8)
          set(CUDAARCHS 70)
        endif()
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": text(script)})
    assert [tree.effective(cuda) for cuda in ("12.9", "13.0")] == [["70 /70"], ["80 /80"]]


def test_a_cmake_variable_does_not_set_its_namesake_in_the_environment(tmp_path):
    script = """
        set(OLD OFF CACHE BOOL "")
        set(CUDAARCHS 80)
        if(DEFINED ENV{OLD})
          set(CUDAARCHS 70)
        endif()
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": text(script)})
    assert tree.effective() == ["it depends on `DEFINED ENV{OLD}`"]


def test_flags_that_are_each_for_one_archs_sources_take_no_other_arch(tmp_path):
    kernels = text("""
        flags_sm80 = ["-gencode", "arch=compute_80,code=sm_80"]
        flags_sm90 = ["-gencode", "arch=compute_90,code=sm_90"]
        rules = [f"sm80 = {' '.join(flags_sm80)}"]
        rules.append(f"sm90 = {' '.join(flags_sm90)}")
    """)
    tree = Tree(tmp_path, {"setup.py": kernels, "build.sh": 'CUDAARCHS="80;90"\n'})
    assert tree.plan(add="120").change.paths == {"build.sh"}


def test_a_branch_that_cannot_be_split_does_not_hold_back_one_that_can(tmp_path):
    script = """
        if(WITH_HALF)
          set(CUDAARCHS "75;80")
        else()
          find_package(CUDAToolkit)
          if(CUDAToolkit_VERSION VERSION_GREATER 12)
            set(CUDAARCHS "75;90")
          else()
            set(CUDAARCHS "75;86")
          endif()
        endif()
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": text(script)})
    assert [each.line for each in tree.edit(add="120").change.omissions] == [2]
    assert [tree.effective(cuda, variables={"WITH_HALF": "OFF"}) for cuda in ("12.6", "12.8")] == [
        ["75 90 /75 /90"],
        ["75 90 120 /75 /90"],
    ]


def test_cards_are_named_even_where_the_entries_go_into_code_that_is_not_followed(tmp_path):
    script = """
        if(NEW_CMAKE)
          set(CUDAARCHS "70;80")
        endif()
        tidy(CUDAARCHS)
    """
    found = Tree(tmp_path, {"CMakeLists.txt": text(script)}).plan(remove="70").findings
    assert "V100" in next(each.message for each in found if each.rule == "gpu-lost")


def test_the_lists_do_not_depend_on_where_objects_lie_in_memory(tmp_path):
    makefile = text("""
        CUDA_ARCH += sm_80
        SMS = $(sort $(patsubst sm_%,%,$(filter sm_%,$(CUDA_ARCH))))
        FLAGS = $(foreach a,$(SMS),-gencode arch=compute_$(a),code=sm_$(a))
        ifeq ($(SMS),)
        LAST_FLAG := $(wordlist $(FROM),$(TO),$(FLAGS))
        endif
    """)
    trees = (Tree(tmp_path, {"Makefile": makefile + "\n" * n}) for n in range(30))
    assert len({tuple(each.sinks[0][1] for each in t.scan().lists) for t in trees}) == 1


@pytest.mark.parametrize(
    "stage",
    [
        "{ read line; CUDAARCHS=90; }",
        "CUDAARCHS=90",
        "if true; then CUDAARCHS=90; fi 2>&1 | cat",
        "widen 2>&1 | cat",
    ],
)
def test_what_a_stage_of_a_pipeline_sets_is_lost(tmp_path, stage):
    function = "widen() { CUDAARCHS=90; }\n" * ("widen" in stage)
    tree = Tree(tmp_path, {"a.sh": f"export CUDAARCHS=80\n{function}echo | {stage}\ncmake ..\n"})
    assert tree.effective()[0] == "80 /80"


def test_a_loop_that_prints_in_an_unknown_way_hides_no_list(tmp_path):
    script = 'SMS="70 80"\nF=$(for a in $SMS; do printf -- "-arch=sm_%s " $a; done)\nnvcc $F a.cu'
    assert Tree(tmp_path, {"a.sh": script}).effective() == ["70 80 /?"]


def test_a_new_arch_stays_out_of_a_branch_that_python_chooses(tmp_path):
    test = """python -c 'import torch; assert torch.version.cuda > "12.8"'"""
    tree = Tree(tmp_path, {"a.sh": f"if {test}; then CUDAARCHS=90; else CUDAARCHS=70; fi\n"})
    with pytest.raises(RelconError, match="cannot tell which toolkits"):
        tree.plan(add="120")
