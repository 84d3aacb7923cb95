import subprocess

import pytest

from support.cli import only
from support.lists import Tree
from support.repos import write
from support.tools import need


def project(minimum, archs):
    return {
        "CMakeLists.txt": f"cmake_minimum_required(VERSION {minimum})\ninclude(cmake/cuda.cmake)\n",
        "cmake/cuda.cmake": f"set(CMAKE_CUDA_ARCHITECTURES {archs})\n",
    }


def brief(report):
    return [(f["severity"], f["message"]) for f in report["findings"] if "cmake" in f["rule"]]


@pytest.mark.parametrize(
    ("minimum", "archs", "message"),
    [
        ("3.18...3.28", "native", "native needs CMake 3.24, but the project allows CMake 3.18"),
        ("3.24", "80 90a-real", "90a-real needs CMake 3.25, but the project allows CMake 3.24"),
        ("3.23", "all", None),
        ("3.18", "80 90", None),
    ],
)
def test_entries_are_held_to_the_minimum_version(relcon, tmp_path, minimum, archs, message):
    write(tmp_path, project(minimum, archs))
    found = brief(relcon.json("check", *only("cmake-too-old")))
    assert found == ([("note", message)] if message else [])


def test_an_edit_that_needs_a_newer_cmake_warns(relcon, tmp_path):
    write(tmp_path, project("3.25", "80 90a"))
    assert brief(relcon.json("arch", "add", "sm_120f")) == [
        ("warning", "120f-real needs CMake 3.31.8, but the project allows CMake 3.25")
    ]


ENABLE = "project(a LANGUAGES CXX CUDA)"
GUARDED = "if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)\nset(CMAKE_CUDA_ARCHITECTURES 89)\nendif()"
CACHED = 'set(CMAKE_CUDA_ARCHITECTURES 89 CACHE STRING "")'


@pytest.mark.parametrize(
    ("minimum", "lines", "is_used"),
    [
        ("3.18", [ENABLE, GUARDED], False),
        ("3.10...3.22", ["project(a CXX)", "enable_language(CUDA)", CACHED], False),
        ("3.18", [GUARDED, ENABLE], True),
        ("3.18", ['project(a DESCRIPTION "A CUDA tool" LANGUAGES CXX)', GUARDED, ENABLE], True),
        ("3.17", [ENABLE, GUARDED], True),
        ("3.18", ["cmake_policy(SET CMP0104 OLD)", ENABLE, GUARDED], True),
        ("3.18", [ENABLE, CACHED.replace('""', '"" FORCE')], True),
    ],
)
def test_a_default_counts_only_where_cmake_uses_it(relcon, tmp_path, minimum, lines, is_used):
    lines = [f"cmake_minimum_required(VERSION {minimum})", *lines]
    script = "\n".join([*lines, 'message(STATUS "[${CMAKE_CUDA_ARCHITECTURES}]")\n'])
    tree = Tree(tmp_path, {"CMakeLists.txt": script})
    (effective,) = tree.effective("13.0")
    assert effective.startswith("89 /89" if is_used else "CMake chooses the archs itself")
    found = relcon.json("check", *only("arch-default-ignored"))["findings"]
    assert [each["severity"] for each in found] == ([] if is_used else ["warning"])
    assert relcon("arch", "replace", "89", "90", "--dry-run").status == (0 if is_used else 2)

    configure = [need("cmake"), "-B", "build", f"-DCMAKE_CUDA_COMPILER={need('nvcc')}"]
    configure += [f"-DCMAKE_{language}_COMPILER_WORKS=1" for language in ("CXX", "CUDA")]
    printed = subprocess.run(configure, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert ("[89]" in printed.stdout) == is_used
