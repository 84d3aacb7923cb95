"""Build files that test their own list, held to bash, CMake, Make and Python."""

import subprocess
import sys

import pytest

from relcon.errors import RelconError
from support.cli import only
from support.lists import Tree, text
from support.tools import need

RUN = {
    "a.sh": "bash a.sh",
    "a.cmake": "cmake -P a.cmake",
    "Makefile": "make",
    "setup.py": f"{sys.executable} -IS setup.py",
}
CMAKE = "cmake_minimum_required(VERSION 3.20)\nset(CMAKE_CUDA_ARCHITECTURES 75 80)\n"
CMAKE_LOOP = CMAKE + "foreach(a IN LISTS CMAKE_CUDA_ARCHITECTURES)\n{}\nendforeach()\n"
PYTHON = 'CUDA_ARCHS = ["75", "80"]\nSUPPORTED_ARCHS = {"75", "80", "86"}\n'
CHECKED = [
    (
        "a.sh",
        'CUDA_ARCHS="75 80"\nfor a in $CUDA_ARCHS; do\n'
        "  case $a in 75|80|86) ;; *) exit 1;; esac\ndone\n",
    ),
    (
        "a.cmake",
        CMAKE_LOOP.format('if(NOT a MATCHES "^(75|80|86)")\nmessage(FATAL_ERROR)\nendif()'),
    ),
    (
        "a.cmake",
        CMAKE_LOOP.format(
            "set(KNOWN_ARCHS 75 80 86 86-real)\nlist(FIND KNOWN_ARCHS ${a} at)\n"
            "if(at EQUAL -1)\nmessage(FATAL_ERROR)\nendif()"
        ),
    ),
    (
        "Makefile",
        "CUDA_ARCHS = 75 80\nifneq ($(filter-out 75 80 86,$(CUDA_ARCHS)),)\n$(error no)\nendif\n"
        "all:\n\t@true\n",
    ),
    ("setup.py", PYTHON + "for a in CUDA_ARCHS:\n    assert a in SUPPORTED_ARCHS\n"),
    (
        "setup.py",
        PYTHON + "def check():\n    for a in CUDA_ARCHS:\n        if a not in SUPPORTED_ARCHS:\n"
        "            raise ValueError(a)\ncheck()\n",
    ),
    *(
        (
            "setup.py",
            PYTHON + "def check():\n    for a in CUDA_ARCHS:\n        assert a in SUPPORTED_ARCHS\n"
            f"try:\n    check()\nexcept {handler}\n",
        )
        for handler in ("KeyboardInterrupt:\n    pass", "Exception:\n    raise SystemExit(1)")
    ),
]


def runs(folder, path):
    if path == "a.cmake":
        need("cmake")
    return not subprocess.run(RUN[path], shell=True, cwd=folder, capture_output=True).returncode


@pytest.mark.parametrize(("arch", "is_allowed"), [("86", True), ("89", False)])
@pytest.mark.parametrize(("path", "script"), CHECKED)
def test_an_edit_fails_where_the_file_would(relcon, tmp_path, path, script, arch, is_allowed):
    Tree(tmp_path, {path: script})
    assert relcon("check", *only("arch-not-allowed")).status == 0
    found = relcon.json("arch", "add", arch, status=0 if is_allowed else 1)["findings"]
    assert runs(tmp_path, path) == is_allowed
    assert [finding["rule"] for finding in found] == ([] if is_allowed else ["arch-not-allowed"])


def test_cmake_cannot_calculate_with_a_suffix(relcon, tmp_path):
    Tree(tmp_path, {"a.cmake": CMAKE_LOOP.format('math(EXPR major "${a} / 10")')})
    assert relcon("arch", "add", "sm_86,compute_86").status == 0
    assert runs(tmp_path, "a.cmake")
    (finding,) = relcon.json("arch", "add", "89", status=1)["findings"]
    assert finding["message"] == "The build stops here over 89-real, from a.cmake:2"
    assert not runs(tmp_path, "a.cmake")


def test_an_allow_list_by_toolkit_is_held_to_the_toolkit_that_builds(relcon, tmp_path):
    script = """
        CUDA_ARCHS="80 100"
        for a in $CUDA_ARCHS; do
          if [[ $a == 100 && $CUDA_VERSION == 12.6 ]]; then exit 1; fi
        done
    """
    Tree(tmp_path, {"a.sh": text(script)})
    toolkits = [[], ["--cuda", "12.8"], ["--cuda", "12.6"]]
    assert [relcon("check", *only("arch-not-allowed"), *t).status for t in toolkits] == [0, 0, 1]


@pytest.mark.parametrize(
    "script",
    [
        CMAKE_LOOP.format("if(NOT a IN_LIST FOUND_BY_NVCC)\nmessage(FATAL_ERROR)\nendif()"),
        "if(NOT CUDA_ARCHS)\nmessage(FATAL_ERROR)\nendif()\nlist(APPEND CUDA_ARCHS 90)\n",
    ],
)
def test_a_stop_that_is_not_sure_or_not_about_an_entry_is_no_finding(relcon, tmp_path, script):
    Tree(tmp_path, {"a.cmake": script})
    assert relcon.json("check", *only("arch-not-allowed"))["findings"] == []


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("setup.py", 'CUDA_ARCHS = {"80", "90"}\nassert CUDA_ARCHS <= {"75", "80", "90"}'),
        (
            "setup.py",
            PYTHON + "for a in CUDA_ARCHS:\n    try:\n        assert a == '80'\n"
            "    except AssertionError:\n        pass",
        ),
        (
            "setup.py",
            PYTHON + "def check():\n    for a in CUDA_ARCHS:\n        assert a == '80'\n"
            "def main():\n    check()\ntry:\n    main()\nexcept AssertionError:\n    pass",
        ),
        (
            "setup.py",
            PYTHON + "class Odd(KeyError): ...\ndef check():\n    for a in CUDA_ARCHS:\n"
            "        if a != '80':\n            raise Odd(a)\n"
            "try:\n    check()\nexcept LookupError:\n    pass",
        ),
        ("a.sh", 'SMS="75 80"\nfor a in $SMS; do case $a in *[^0-9]*) exit 1;; esac; done'),
        ("a.sh", 'SMS="75 80"\nfor a in $SMS; do ([ $a = 80 ] || exit 1) || true; done'),
        (
            "Makefile",
            "SMS = 75 80\nall:\n\t@true\nfp8:\n\tfor a in $(SMS); do [ $$a = 89 ] || exit 1; done",
        ),
        ("a.cmake", CMAKE_LOOP.format('math(EXPR low "${a} & 0xff")')),
    ],
)
def test_a_file_that_runs_is_no_finding(relcon, tmp_path, path, script):
    Tree(tmp_path, {path: script + "\n"})
    assert runs(tmp_path, path)
    assert relcon.json("check", *only("arch-not-allowed"))["findings"] == []


def test_one_arch_that_cmake_pastes_into_a_test_gets_no_neighbour(tmp_path):
    script = 'set(CUDAARCHS 80)\nif(${CUDAARCHS} STREQUAL "native")\nendif()\n'
    with pytest.raises(RelconError, match="may not take a list"):
        Tree(tmp_path, {"a.cmake": script}).plan(add="89")
