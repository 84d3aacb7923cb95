"""An edit for one build gives it a branch of its own, in the idiom of the file."""

import subprocess

import pytest

from relcon.archlists.request import Refusal, Shared
from relcon.errors import RelconError
from support.lists import Tree, text
from support.tools import need

G = "-gencode=arch=compute_{0},code=sm_{0}".format
DROP_70 = {"remove": "70", "cuda": "13.0"}

# A file as a diff: lines with `-` go, and lines with `+` come.
SPLITS = [
    (
        "a.cmake",
        DROP_70,
        """
         if(WITH_OLD)
        -  list(APPEND CUDAARCHS 70 75)
        +  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
        +    list(APPEND CUDAARCHS 75)
        +  else()
        +    list(APPEND CUDAARCHS 70 75)
        +  endif()
         endif()
         if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
           list(APPEND CUDAARCHS 120)
         endif()
        """,
    ),
    (
        "a.sh",
        DROP_70,
        """
         case $CUDA_VERSION in
        -  12.9|13.0) CUDAARCHS="70;80" ;;
        +  12.9) CUDAARCHS="70;80" ;;
        +  13.0) CUDAARCHS="80" ;;
         esac
        """,
    ),
    (
        "a.sh",
        {"add": "120", "cuda": "12.8"},
        """
         case "$CUDA_VERSION" in
        +  12.8*|12.9*)
        +    export CUDAARCHS="60;80;120-real"
        +    ;;
           12.*)
             export CUDAARCHS="60;80"
             ;;
         esac
        """,
    ),
    (
        "a.sh",
        DROP_70,
        """
         if [[ "$CUDA_VERSION" == "11.8" || "$CUDA_VERSION" == "12.1" ]]; then
             export CUDAARCHS="50;80"
        +elif [[ "$CUDA_VERSION" == "13.0" ]]; then
        +    export CUDAARCHS="80"
         else
             export CUDAARCHS="70;80"
         fi
        """,
    ),
    (
        "a.sh",
        DROP_70,
        """
         CUDAARCHS="70;75"
        -[[ $CUDA == 13.* ]] && CUDAARCHS+=";90"
        +[[ $CUDA == 13.* ]] && CUDAARCHS="75;90"
        """,
    ),
    (
        "a.sh",
        {"add": "87", "cpu": "aarch64"},
        """
        -export TORCH_CUDA_ARCH_LIST="8.0 9.0"
        +if [ "$(uname -m)" = aarch64 ]; then
        +  export TORCH_CUDA_ARCH_LIST="8.0 8.7 9.0"
        +else
        +  export TORCH_CUDA_ARCH_LIST="8.0 9.0"
        +fi
        """,
    ),
    (
        "a.sh",
        {"remove": "70", "cpu": "aarch64"},
        """
        +if [ "$(uname -m)" = aarch64 ]; then
        +  cuda_archs="80"
        +else
        +  cuda_archs="70;80"
        +fi
         cmake -B build \\
        -  -DCMAKE_CUDA_ARCHITECTURES='70;80' .
        +  -DCMAKE_CUDA_ARCHITECTURES="${cuda_archs}" .
        """,
    ),
    (
        "build.sh",
        {"remove": "70", "cpu": "aarch64"},
        """
         echo $cuda_compiler_version
        -export CUDAARCHS="70;80"
        +if [[ "${target_platform}" == "linux-aarch64" ]]; then
        +  export CUDAARCHS="80"
        +else
        +  export CUDAARCHS="70;80"
        +fi
        """,
    ),
    (
        "a.sh",
        DROP_70,
        """
        -if [[ $CUDA_VERSION == 12.* ]]; then
        +if [[ $CUDA_VERSION == 13.* ]]; then
        +  export CUDAARCHS="80"
        +elif [[ $CUDA_VERSION == 12.* ]]; then
           export CUDAARCHS="70;80"
         else
           exit 1
         fi
        """,
    ),
    (
        "CMakeLists.txt",
        {"add": "120", "cuda": "12.8"},
        """
        -if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 11.8)
        +if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
        +  set(CUDAARCHS 70 80 120-real)
        +elseif(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 11.8)
           set(CUDAARCHS 70 80)
         endif()
        """,
    ),
    (
        "CMakeLists.txt",
        DROP_70,
        """
         set(CUDAARCHS 80)
        -list(APPEND CUDAARCHS 70)
        +if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13.0)
        +  list(APPEND CUDAARCHS 70)
        +endif()
         if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 11.8)
           list(APPEND CUDAARCHS 90)
         endif()
        """,
    ),
    (
        "setup.py",
        DROP_70,
        f"""
         _, bare_metal_version = probe(CUDA_HOME)
         nvcc = ["{G(80)}"]
        -nvcc.append("{G(70)}")
        +if bare_metal_version < Version("13.0"):
        +    nvcc.append("{G(70)}")
         if bare_metal_version >= Version("11.8"):
             nvcc.append("{G(90)}")
        """,
    ),
    (
        "setup.py",
        {"add": "87", "os": "windows"},
        """
         import sys
        -CUDA_ARCHS = ["7.5", "8.0"]
        +if sys.platform == "win32":
        +    CUDA_ARCHS = ["7.5", "8.0", "8.7"]
        +else:
        +    CUDA_ARCHS = ["7.5", "8.0"]
        """,
    ),
    (
        "Makefile",
        DROP_70,
        f"""
        -ifeq ($(shell test "0$(CUDA_MAJOR)" -ge 12; echo $$?),0)
        +ifeq ($(shell test "0$(CUDA_MAJOR)" -ge 13; echo $$?),0)
        +  GEN = {G(80)}
        +else ifeq ($(shell test "0$(CUDA_MAJOR)" -ge 12; echo $$?),0)
           GEN = {G(70)} {G(80)}
         endif
        """,
    ),
    (
        "a.bat",
        DROP_70,
        """
         if "%CUDA_VERSION%" == "11.8" (
             set TORCH_CUDA_ARCH_LIST=3.7;8.0
        +) else if "%CUDA_VERSION%" == "13.0" (
        +    set TORCH_CUDA_ARCH_LIST=8.0
         ) else (
             set TORCH_CUDA_ARCH_LIST=7.0;8.0
         )
        """,
    ),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("path", "edit", "diff"), SPLITS)
def test_a_shared_branch_is_split(tmp_path, path, edit, diff, line_end):
    lines = text(diff).splitlines()
    before, after = (
        "".join(line[1:] + line_end for line in lines if line[0] != other) for other in "+-"
    )
    tree = Tree(tmp_path, {path: before.encode()})
    tree.edit(**edit)
    assert tree.read(path) == after


WORKFLOW = """\
on: push
jobs:
  wheel:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        cuda: ["12.6", "12.8", "13.0"]
        python: ["3.10", "3.11"]
    steps:
      - run: pip wheel .
        env:
          TORCH_CUDA_ARCH_LIST: %s
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("'7.0 8.0'", "\"${{ matrix.cuda == '13.0' && '8.0' || '7.0 8.0' }}\""),
        (
            "${{ matrix.cuda == '12.6' && '5.0' || '7.0;8.0' }}",
            "${{ matrix.cuda == '12.6' && '5.0' || matrix.cuda == '13.0' && '8.0' || '7.0;8.0' }}",
        ),
        (
            "${{ matrix.cuda != '12.6' && '7.0;8.0' || '5.0' }}",
            "${{ matrix.cuda != '12.6' && (matrix.cuda == '13.0' && '8.0' || '7.0;8.0') "
            "|| '5.0' }}",
        ),
    ],
)
def test_a_workflow_chooses_by_an_expression(tmp_path, before, after):
    tree = Tree(tmp_path, {".github/workflows/a.yml": WORKFLOW % before})
    tree.edit(**DROP_70)
    assert tree.read(".github/workflows/a.yml") == WORKFLOW % after


def test_a_test_is_not_copied_to_where_its_variable_is_not_yet_set(tmp_path):
    script = """
        CUDA_ARCHS = ["7.0", "8.0"]
        build(CUDA_ARCHS)
        cuda_version = probe()
        if cuda_version >= (12, 8):
            CUDA_ARCHS.append("12.0")
    """
    tree = Tree(tmp_path, {"setup.py": script})
    tree.edit(add="90", cuda="13.0")
    assert tree.read("setup.py").startswith('CUDA_ARCHS = ["7.0", "8.0"]\nbuild(')


def test_a_list_that_nothing_can_split_is_refused_with_the_builds_that_share_it(tmp_path):
    tree = Tree(tmp_path, {"pyproject.toml": '[tool.a]\ncuda-archs = ["80", "90"]\n'})
    with pytest.raises(Shared, match=r"pyproject.toml:2 is shared, so x86_64 would change too"):
        tree.plan(add="87", cpu="aarch64")


def test_a_branch_that_names_its_toolkit_again_is_not_copied(tmp_path):
    script = """
        case $CUDA_VERSION in
          12.9) export CUDAARCHS="70;80" CUDA_HOME=/usr/local/cuda-12.9 ;;
          *) exit 1 ;;
        esac
    """
    with pytest.raises(Refusal, match=r"has no branch for CUDA 13\.0"):
        Tree(tmp_path, {"a.sh": script}).plan(**DROP_70)


def test_an_addition_for_a_toolkit_that_no_list_is_set_for_makes_a_branch_or_fails(tmp_path):
    script = """
        if [[ $CUDA_VERSION == 12.* ]]; then
          export CUDAARCHS="86-real"
        fi
    """
    tree = Tree(tmp_path, {"a.sh": script})
    tree.edit(add="90", cuda="13.0")
    assert tree.effective(cuda="13.0") == ["86 90"]
    assert tree.effective(cuda="12.9") == ["86"]
    with pytest.raises(RelconError, match=r"no arch list is set for CUDA 11\.8"):
        tree.plan(add="90", cuda="11.8")


def test_an_arch_that_is_too_new_for_a_toolkit_stays_for_the_later_ones(tmp_path):
    script = 'if [[ $CUDA_VERSION == 11.* ]]; then\n  CUDAARCHS="80-real;86-real"\nfi\n'
    tree = Tree(tmp_path, {"a.sh": script})
    tree.edit(remove="86", cuda="11.0")
    assert [tree.effective(cuda) for cuda in ("11.0", "11.1")] == [["80"], ["80 86"]]


def test_a_row_that_names_no_cpu_may_have_any(tmp_path):
    workflow = WORKFLOW.replace("ubuntu-latest", "${{ matrix.runner }}").replace(
        'python: ["3.10", "3.11"]', "runner: [big-linux, big-linux-arm64]"
    )
    workflow = workflow[: workflow.index("pip wheel")] + "./a.sh\n"
    tree = Tree(tmp_path, {".github/workflows/a.yml": workflow, "a.sh": 'CUDAARCHS="70;80"'})
    tree.edit(remove="70", cpu="aarch64")
    assert tree.effective(cpu="aarch64") == ["80 /80"]
    assert tree.effective(cpu="x86_64") == ["70 80 /70 /80"]


def test_an_edit_for_linux_leaves_a_batch_file_alone(tmp_path):
    files = {"bld.bat": "set TORCH_CUDA_ARCH_LIST=8.0;9.0", "build.sh": 'CUDAARCHS="80;90"'}
    tree = Tree(tmp_path, files)
    assert tree.plan(add="87", os="linux").change.paths == {"build.sh"}
    assert tree.plan(add="87", os="windows").change.paths == {"bld.bat"}


def test_the_fix_that_a_finding_offers_splits_the_range(relcon, tmp_path):
    script = "if(CUDA_VERSION VERSION_GREATER_EQUAL 12.8)\n  set(CUDAARCHS 70 80)\nendif()\n"
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    relcon.json("fix", "arch-unsupported", "--cuda", "13.0")
    assert tree.effective("12.9") == ["70 80 /70 /80"]
    assert tree.effective("13.0") == tree.effective("13.1") == ["75 80 /80"]


LADDER = """
    set(CUDA_ARCHS 75)
    if(CUDA_VERSION VERSION_GREATER_EQUAL 11.8)
      list(APPEND CUDA_ARCHS 89 90)
    endif()
"""


def test_an_arch_for_no_toolkit_in_particular_is_kept_from_those_that_reject_it(tmp_path):
    tree = Tree(tmp_path, {"CMakeLists.txt": LADDER})
    tree.edit(add="120")
    assert tree.effective("11.8") == tree.effective("12.6") == ["75 89 90 /?"]
    assert tree.effective("12.8") == tree.effective("13.0") == ["75 89 90 120 /?"]


def test_so_is_one_for_a_cpu(tmp_path):
    tree = Tree(tmp_path, {"CMakeLists.txt": LADDER})
    tree.edit(add="120", cpu="x86_64")
    assert tree.effective("12.6", cpu="x86_64") == ["75 89 90 /?"]
    assert tree.effective("12.8", cpu="x86_64") == ["75 89 90 120 /?"]


def test_a_branch_that_cannot_be_split_is_left_and_the_others_change(tmp_path):
    script = """
        if ($cudaVersion -ge 13.0) {
          $env:CUDA_ARCHS = "80;90"
        } else {
          $env:CUDA_ARCHS = "70;80"
        }
    """
    tree = Tree(tmp_path, {"a.ps1": script})
    (omission,) = tree.edit(add="120").change.omissions
    assert omission.line == 4
    assert tree.read("a.ps1") == text(script).replace("80;90", "80;90;120")


def test_a_major_that_cannot_be_split_is_left_and_the_next_gets_the_arch(tmp_path):
    script = """
        export TORCH_CUDA_ARCH_LIST="7.0;8.0"
        if [ "${CUDA_VERSION%%.*}" -ge 12 ]; then
          export TORCH_CUDA_ARCH_LIST="8.0;9.0"
        fi
    """
    tree = Tree(tmp_path, {"a.sh": script})
    (omission,) = tree.edit(add="120").change.omissions
    assert "CUDA 12.0 to 12.6" in omission.message
    assert [tree.effective(cuda) for cuda in ("12.4", "13.0")] == [["80 90"], ["80 90 120"]]


def test_a_case_gains_one_arm_for_the_toolkits_that_can_build_the_arch(tmp_path):
    script = 'case "$CUDA_VERSION" in\n  11.*) CUDAARCHS="80" ;;\n  12.*) CUDAARCHS="90" ;;\nesac\n'
    tree = Tree(tmp_path, {"a.sh": script})
    tree.edit(add="120")
    arm = '  12.8*|12.9*) CUDAARCHS="90;120-real" ;;\n'
    assert tree.read("a.sh") == script.replace("  12.*)", arm + "  12.*)")


TWO_CPUS = "".join(
    f'[targets.{cpu}_{cuda[:2]}]\ncuda = "{cuda}"\ncpu = "{cpu}"\n'
    for cuda in ("12.8", "13.0")
    for cpu in ("x86_64", "aarch64")
)


def test_an_edit_for_one_cpu_also_reaches_the_toolkits_with_no_branch(tmp_path):
    script = 'CUDA_ARCHS="86 90"\n[ "$CUDA_VERSION" = 12.8 ] || CUDA_ARCHS="$CUDA_ARCHS 90"\n'
    tree = Tree(tmp_path, {"a.sh": script, "relcon.toml": TWO_CPUS})
    tree.edit(remove="90", cpu="aarch64")
    assert tree.effective("12.8", cpu="aarch64") == ["86 /?"]
    assert tree.effective("12.8", cpu="x86_64") == ["86 90 /?"]


def test_a_new_arm_gives_no_other_build_the_rest_of_its_model(tmp_path):
    script = text("""
        if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
          set(CUDAARCHS 86 90)
          set(USE_CCCL ON)
        endif()
        if(CUDAToolkit_VERSION VERSION_LESS 13.0)
          set(CUDAARCHS 80 86)
        endif()
    """)
    tree = Tree(tmp_path, {"a.cmake": script, "relcon.toml": TWO_CPUS})
    tree.edit(remove="86", cuda="13.0", cpu="x86_64")
    assert tree.read("a.cmake").count("USE_CCCL") == 1


def test_the_86_of_a_cpu_is_no_test_for_a_gpu(tmp_path):
    script = 'if [ "$(uname -m)" = x86_64 ]; then CUDA_ARCHS+=" 89"; else CUDA_ARCHS="87 88"; fi'
    tree = Tree(tmp_path, {"a.sh": f'CUDA_ARCHS="75 80"\n{script}'})
    tree.edit(add="90")
    assert tree.effective(cpu="aarch64") == ["87 88 90 /?"]


def test_an_arm_of_a_conditional_expression_is_split(tmp_path):
    line = (
        'os.environ["TORCH_CUDA_ARCH_LIST"] = {}"7.0;9.0" if cuda_version >= (12, 8) else "7.0"\n'
    )
    tree = Tree(tmp_path, {"setup.py": line.format("")})
    tree.edit(**DROP_70)
    assert tree.read("setup.py") == line.format('"9.0" if cuda_version >= (13, 0) else ')


def test_no_arch_is_added_to_a_branch_that_no_known_toolkit_takes(tmp_path):
    script = "if(CUDA_VERSION VERSION_LESS 8.0)\n  set(CUDA_ARCHS 30 35)\nendif()\n"
    with pytest.raises(RelconError, match="no arch list is set for a toolkit that relcon knows"):
        Tree(tmp_path, {"a.cmake": script}).plan(add="120")


@pytest.mark.parametrize(
    ("command", "old"),
    [
        ('set_target_properties(app PROPERTIES CUDA_ARCHITECTURES "70;80" FOLDER x)', "70;80"),
        ("set_target_properties(app PROPERTIES CUDA_ARCHITECTURES 80 FOLDER x)", "80"),
        ("set_property(TARGET app PROPERTY CUDA_ARCHITECTURES 70 80)", "70;80"),
    ],
)
def test_a_targets_property_is_split_as_cmake_reads_it(tmp_path, command, old):
    need("cmake")
    script = f"""
        cmake_minimum_required(VERSION 3.18)
        project(app NONE)
        add_custom_target(app)
        if(CUDA_VERSION VERSION_GREATER_EQUAL 11.0)
          {command}
        endif()
        get_target_property(shown app CUDA_ARCHITECTURES)
        message("<${{shown}}>")
        """
    Tree(tmp_path, {"CMakeLists.txt": text(script)}).edit(add="120", cuda="12.8")
    for cuda, archs in [("12.6", old), ("12.8", f"{old};120-real")]:
        cmake = ["cmake", "-S", tmp_path, "-B", tmp_path / cuda, f"-DCUDA_VERSION={cuda}"]
        assert f"<{archs}>" in subprocess.run(cmake, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "command",
    [
        'add_custom_target(k COMMAND env "TORCH_CUDA_ARCH_LIST=7.0 8.0" pip wheel .)',
        r"execute_process(COMMAND cmake -DCMAKE_CUDA_ARCHITECTURES=70\;80 .)",
    ],
)
def test_a_list_that_cmake_hands_to_a_program_is_not_moved_into_a_variable(tmp_path, command):
    script = f"if(CUDA_VERSION VERSION_GREATER_EQUAL 11.0)\n  {command}\nendif()\n"
    with pytest.raises(Shared):
        Tree(tmp_path, {"a.cmake": script}).plan(**DROP_70)
