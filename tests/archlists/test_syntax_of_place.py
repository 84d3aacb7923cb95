"""An edit is written in the syntax of its place, or else refused."""

import subprocess
import sys

import pytest

from relcon.errors import RelconError
from support.lists import Tree

FLAGS = 'set(FLAGS "${{FLAGS}} -gencode arch=compute_{0},code=sm_{0}")\n'.format
ADD = {"add": "86"}


@pytest.mark.parametrize(
    ("path", "before", "edit", "after"),
    [
        (
            "a.sh",
            'bash -c "cmake -DCUDAARCHS=80 ."',
            ADD,
            "bash -c \"cmake -DCUDAARCHS='80;86-real' .\"",
        ),
        (
            "setup.py",
            'os.system("TORCH_CUDA_ARCH_LIST=8.0 pip wheel .")',
            ADD,
            "os.system(\"TORCH_CUDA_ARCH_LIST='8.0;8.6' pip wheel .\")",
        ),
        (
            "setup.py",
            'CUDA_ARCHS = os.getenv("CUDA_ARCHS", "80").split(",")',
            ADD,
            'CUDA_ARCHS = os.getenv("CUDA_ARCHS", "80,86").split(",")',
        ),
        (
            "a.cmake",
            "set(ENV{TORCH_CUDA_ARCH_LIST} 8.0)",
            ADD,
            'set(ENV{TORCH_CUDA_ARCH_LIST} "8.0;8.6")',
        ),
        (
            "pyproject.toml",
            '[tool.cibuildwheel]\nbefore-all = "cmake -DCUDAARCHS=80"',
            ADD,
            "[tool.cibuildwheel]\nbefore-all = \"cmake -DCUDAARCHS='80;86-real'\"",
        ),
        ("a.ps1", "$env:TORCH_CUDA_ARCH_LIST = 8.0", ADD, '$env:TORCH_CUDA_ARCH_LIST = "8.0;8.6"'),
        ("setup.py", 'CUDA_ARCHS = ("70", "80")', {"remove": "70"}, 'CUDA_ARCHS = ("80",)'),
        ("a.cmake", FLAGS(35) + FLAGS(50) + FLAGS(80), {"remove": "35,50"}, FLAGS(80)),
        (
            "a.sh",
            'TORCH_CUDA_ARCH_LIST="Hopper;Blackwell"',
            {"remove": "100"},
            'TORCH_CUDA_ARCH_LIST="Hopper;10.3;12.0;12.1+PTX"',
        ),
    ],
)
def test_an_edit_is_written_as_its_reader_needs_it(tmp_path, path, before, edit, after):
    tree = Tree(tmp_path, {path: before})
    tree.edit(**edit)
    assert tree.read(path) == after


@pytest.mark.parametrize(
    "makefile",
    [
        "CUDA_ARCHS = 80\nall:\n\tsh show -DCUDAARCHS=$(CUDA_ARCHS)",
        'CUDA_ARCHS = 80\nall:\n\tsh show -DCUDAARCHS="$(CUDA_ARCHS)"',
        "A += -DCUDAARCHS=80\nall:\n\tsh show $(A)",
        """A = WHY="it's" sh show -DCUDAARCHS=80\nall:\n\t$(A)""",
        'A += -DCUDAARCHS=80\nall:\n\tsh show "$(A)"',
        'A += "-DCUDAARCHS=80"\nall:\n\tsh show $(A)',
        "B = -DCUDAARCHS=80\nA += $(B)\nall:\n\tsh show $(A)",
        'CUDA_ARCHS = 80\nall:\n\tsh -c "sh show -DCUDAARCHS=$(CUDA_ARCHS)"',
        "CUDA_ARCHS = 80\nall:\n\tsh -c 'sh show -DCUDAARCHS=$(CUDA_ARCHS)'",
        "all: ; sh show -DCUDAARCHS=80",
    ],
)
def test_a_variable_that_make_pastes_into_a_command_stays_one_word(tmp_path, makefile):
    Tree(tmp_path, {"Makefile": makefile, "show": """printf "<%s>" "$@" """}).edit(**ADD)
    printed = subprocess.check_output(["make", "-s"], cwd=tmp_path, text=True)
    assert printed == "<-DCUDAARCHS=80;86-real>"


RUNS = "import shlex, subprocess\ndef run(command):\n    subprocess.run(%s)\nrun(%s)"


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("a.sh", 'run() { bash -c "$1"; }\nrun "sh show -DCUDAARCHS=80"'),
        ("a.sh", 'run() { "$@"; }\nrun sh show -DCUDAARCHS=80'),
        ("setup.py", RUNS % ("command, shell=True", '"sh show -DCUDAARCHS=80"')),
        ("setup.py", RUNS % ('" ".join(command), shell=True', '["sh", "show", "-DCUDAARCHS=80"]')),
        ("setup.py", RUNS % ("command", '["sh", "show", "-DCUDAARCHS=80"]')),
        ("setup.py", RUNS % ("command", 'shlex.split("sh show -DCUDAARCHS=80")')),
    ],
)
def test_a_command_that_the_files_own_function_runs_keeps_its_words(tmp_path, path, script):
    Tree(tmp_path, {path: script, "show": """printf "<%s>" "$@" """}).edit(**ADD)
    interpreter = "bash" if path == "a.sh" else sys.executable
    printed = subprocess.check_output([interpreter, path], cwd=tmp_path, text=True)
    assert printed == "<-DCUDAARCHS=80;86-real>"


@pytest.mark.parametrize(
    "files",
    [
        {"a.sh": 'run() { eval "$@"; }\nrun cmake -DCUDAARCHS=80'},
        {
            "setup.py": 'def build(archs):\n    os.system(f"cmake -DCUDAARCHS={archs}")\n'
            'CUDAARCHS = "80"\nbuild(CUDAARCHS)'
        },
    ],
)
def test_an_argument_that_a_function_pastes_bare_gets_no_second_entry(tmp_path, files):
    with pytest.raises(RelconError, match="has to stay one word"):
        Tree(tmp_path, files).plan(**ADD)


def test_a_flag_that_is_appended_to_any_list_gets_a_call_of_its_own(tmp_path):
    line = 'args.setdefault("nvcc", []).append("-gencode=arch=compute_{0},code=sm_{0}")\n'.format
    tree = Tree(tmp_path, {"setup.py": line(80)})
    tree.edit(**ADD)
    assert tree.read("setup.py") == line(80) + line(86)


MATRIX = """\
jobs:
  a:
    strategy:
      matrix:
        %s
    steps:
      - run: %s
"""


@pytest.mark.parametrize(
    ("path", "script", "edit"),
    [
        ("Dockerfile", "FROM a\nARG CUDA_COMPUTE_CAP=80\nRUN cargo build\n", ADD),
        ("a.sh", "CUDAARCHS=80\nif [ $CUDAARCHS -ge 80 ]; then make fast; fi\n", ADD),
        (
            ".github/workflows/a.yml",
            MATRIX % ("cuda_arch: [80, 90]", "nvcc -arch=sm_${{ matrix.cuda_arch }} a.cu"),
            ADD,
        ),
        ("a.sh", 'CUDAARCHS="80;86;90"\nCUDAARCHS="${CUDAARCHS#*;}"', {"remove": "80"}),
        ("a.cmake", "set(CUDAARCHS 80 89 90)\nlist(POP_FRONT CUDAARCHS)", {"remove": "80"}),
        ("setup.py", 'CUDA_ARCHS = ["70", "80"]\nCUDA_ARCHS.remove("80")', {"remove": "80"}),
        ("a.sh", 'TORCH_CUDA_ARCH_LIST="8.0;9.0"', {"add": "sm_120f"}),
        ("ci/a.json", '{"cuda_archs": [70, 80]}', {"add": "90a"}),
    ],
)
def test_an_edit_that_would_change_something_else_is_refused(tmp_path, path, script, edit):
    with pytest.raises(RelconError, match=r"single arch|did not say what was asked|rejects 12.0f"):
        Tree(tmp_path, {path: script}).plan(**edit)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('TORCH_CUDA_ARCH_LIST="8.0;9.0+PTX"', 'TORCH_CUDA_ARCH_LIST="8.0;9.0a+PTX"'),
        ('CUDAARCHS="80;90;100"', 'CUDAARCHS="80;90a;100"'),
        ("CUDAARCHS=90-real", "CUDAARCHS=90a-real"),
        ("CUDA_COMPUTE_CAP=90", "CUDA_COMPUTE_CAP=90a"),
    ],
)
def test_replace_keeps_the_kind_of_code_and_leaves_other_lists_alone(
    relcon, tmp_path, before, after
):
    tree = Tree(tmp_path, {"a.sh": before, "b.sh": "CUDAARCHS=80"})
    relcon.json("arch", "replace", "90", "90a")
    assert (tree.read("a.sh"), tree.read("b.sh")) == (after, "CUDAARCHS=80")


def test_a_list_that_is_also_joined_for_a_macro_is_edited_as_its_flags_need_it(tmp_path):
    script = """
        set(CUDA_ARCHS "70;72")
        list(APPEND CUDA_ARCHS "75")
        string(REPLACE ";" "+" SHOWN_CUDA_ARCHS "${CUDA_ARCHS}")
        add_definitions("-DMY_CUDA_ARCH_LIST=${SHOWN_CUDA_ARCHS}")
        foreach(a ${CUDA_ARCHS})
          list(APPEND NVCC_FLAGS -gencode=arch=compute_${a},code=sm_${a})
        endforeach()
    """
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    assert not tree.edit(add="86").change.omissions
    assert tree.effective("12.8") == ["70 72 75 86"]


def test_an_entry_is_not_smuggled_past_its_removal_by_another_separator(tmp_path):
    script = "CUDA_ARCHS := 86\nCUDA_ARCHS := $(filter-out 75,$(CUDA_ARCHS))\n"
    with pytest.raises(RelconError, match="Makefile:2 takes sm_75 out of the list"):
        Tree(tmp_path, {"Makefile": script}).plan(add="75", cuda="12.8")


@pytest.mark.parametrize("edit", [ADD, {"remove": "75"}])
@pytest.mark.parametrize(
    "files",
    [
        {"a.cmake": "set(CUDA_SMS 75 80)\nforeach(a v IN ZIP_LISTS CUDA_SMS LEAST)\nendforeach()"},
        {"setup.py": 'CUDA_ARCHS = ["75", "80"]\npairs = zip(CUDA_ARCHS, LEAST)'},
    ],
)
def test_a_list_that_is_paired_with_another_keeps_its_length(tmp_path, files, edit):
    with pytest.raises(RelconError, match="by position"):
        Tree(tmp_path, files).plan(**edit)
