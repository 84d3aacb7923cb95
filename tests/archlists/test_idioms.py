"""What scripts do to a list, held to bash, CMake, Make and Python."""

import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

import pytest

from relcon.errors import RelconError
from support.lists import Tree
from support.tools import need


@dataclass
class Language:
    path: str
    run: str
    start: str
    to_flags: str
    end: str
    followed: list[str]
    """Changes to the numbers in ARCHS, or to the FLAGS that are made of them."""
    unknown: list[str]

    def program(self, change):
        steps = [self.to_flags, change] if "FLAGS" in change else [change, self.to_flags]
        lines = "\n".join([self.start, *steps, self.end, ""])
        lines = re.sub(r"<(\S+?)>", r"-gencode=arch=compute_\1,code=sm_\1", lines)
        return lines.replace("ARCHS", "CUDA_ARCHS").replace("FLAGS", "NVCC_FLAGS")

    def built(self, folder):
        done = subprocess.run(self.run, shell=True, cwd=folder, capture_output=True, check=True)
        return set(re.findall(r"code=sm_(\d+)", (done.stdout + done.stderr).decode()))


SHELL = Language(
    "a.sh",
    "bash a.sh",
    'ARCHS="70 80 86"',
    'for a in $ARCHS; do FLAGS="$FLAGS <$a>"; done',
    "echo $FLAGS",
    [
        'ARCHS="${ARCHS% *}"',
        'ARCHS="${ARCHS//70/75}"',
        'ARCHS=$(echo $ARCHS | sed "s/70//")',
        'for x in 70 86; do ARCHS="${ARCHS/$x/}"; done',
        'set -- $ARCHS; shift; ARCHS="$*"',
        'eval "ARCHS=\\"$ARCHS 90\\""',
        'false && ARCHS="75 90"',
        'until true; do ARCHS="75 90"; done',
        'QUIET=1 ARCHS="75 90"\ntrue',
        'get() { echo "75 90"; }\nARCHS=$(get)',
        'ARCHS="75 90" && true 2>&1 | cat',
        'FLAGS=$(for a in $ARCHS 90; do echo "<$a>"; done)',
        'FLAGS="${FLAGS% *}"',
        'FLAGS="${FLAGS//_70/_75}"',
        'FLAGS="${FLAGS/-O3/-O2}"',
    ],
    [
        'printf -v ARCHS "%s 90" "$ARCHS"',
        'ARCHS=$(echo $ARCHS | cut -d" " -f2-)',
        'name=ARCHS\ndeclare "$name=75 90"',
        'name=ARCHS\neval "$name=90"',
        'declare -n other=ARCHS\nother+=" 90"',
        'grow() { local -n to=$1; to+=" $2"; }\ngrow ARCHS 90',
        'put() { eval "$1=\\"$2\\""; }\nput ARCHS "75 90"',
    ],
)
CMAKE = Language(
    "a.cmake",
    "cmake -P a.cmake",
    "cmake_minimum_required(VERSION 3.25)\nset(ARCHS 70 80 86)",
    "foreach(a ${ARCHS})\n  list(APPEND FLAGS <${a}>)\nendforeach()",
    'message("${FLAGS}")',
    [
        "list(REVERSE ARCHS)\nlist(POP_FRONT ARCHS)",
        "list(REMOVE_AT ARCHS -1)",
        "list(INSERT ARCHS 1 90)",
        'list(FILTER ARCHS EXCLUDE REGEX "^7")',
        "list(FIND ARCHS 80 i)\nlist(REMOVE_AT ARCHS ${i})",
        'string(CONCAT ARCHS "${ARCHS}" ";90")',
        'set(ARCHS "75 90")\nseparate_arguments(ARCHS)',
        'string(REGEX MATCHALL "8[0-9]" ARCHS "${ARCHS}")',
        "function(grow out)\n  set(${out} ${${out}} 90 PARENT_SCOPE)\nendfunction()\ngrow(ARCHS)",
        "macro(grow a to)\n  list(APPEND ${to} ${a})\nendmacro()\ngrow(90 ARCHS)",
        "function(f to)\n  set(${to} 70 PARENT_SCOPE)\n  set(${to} ${${to}} 90 PARENT_SCOPE)\n"
        "endfunction()\nf(ARCHS)",
        "function(f)\n  set(ARCHS 75 90)\n  return(PROPAGATE ARCHS)\nendfunction()\nf()",
        "block(PROPAGATE ARCHS)\n  list(APPEND ARCHS 90)\nendblock()",
        'set(NEW "" CACHE STRING "")\nset(ENV{NEW} 1)\nif(DEFINED ENV{NEW})\n  set(ARCHS 75 90)\n'
        "endif()",
        "if(DEFINED ENV{ARCHS})\n  set(ARCHS $ENV{ARCHS} 90)\nendif()",
        "list(POP_BACK FLAGS)",
        'list(FILTER FLAGS EXCLUDE REGEX "_70")',
        'string(REGEX REPLACE "-gencode[^;]*70" "" FLAGS "${FLAGS}")',
    ],
    [
        "list(SUBLIST ARCHS 1 -1 ARCHS)",
        "foreach(name OTHER ARCHS)\n  list(APPEND ${name} 90)\nendforeach()",
        'cmake_language(EVAL CODE "set(ARCHS 75 90)")',
        'string(JSON ARCHS GET "[75]" 0)',
        'file(WRITE new "75\\n90\\n")\nfile(STRINGS new ARCHS LIMIT_COUNT 9)',
        "function(f of)\n  list(REMOVE_ITEM ${of} 70)\nendfunction()\nf(ARCHS)",
    ],
)
MAKE = Language(
    "a.mk",
    "make -s -f a.mk",
    "define ARCHS\n70 80 86\nendef",
    "FLAGS := $(foreach a,$(ARCHS),<$(a)>)",
    "all:\n\t@echo $(FLAGS)",
    [
        "$(eval ARCHS += 90)",
        "ARCHS != echo 75 90",
        "undefine ARCHS\nARCHS ?= 75 90",
        "ARCHS := $(filter 8%,$(ARCHS))",
        "ARCHS := $(wordlist 2,9,$(ARCHS))",
        "ARCHS := $(patsubst 7%,9%,$(ARCHS))",
        "ARCHS := $(ARCHS:70=75)",
        "FLAGS := $(filter-out %70,$(FLAGS))",
        "OLD := 7%\nARCHS := $(filter-out $(OLD),$(ARCHS))",
        "OLD := %70\nFLAGS := $(filter-out $(OLD),$(FLAGS))",
        "FLAGS := $(word 2,$(FLAGS))",
        "override ARCHS += 90\nARCHS += 75",
        "override ARCHS = 75 90\nARCHS = 86",
        "ifeq (a,b)\noverride ARCHS = 90\nendif\nARCHS += 75",
        "define FLAGS +=\n<90>\nendef",
    ],
    [
        "ARCHS := $(shell echo $(ARCHS) | cut -c4-)",
        "NAME := ARCHS\n$(NAME) += 90",
        "define grow\nARCHS += $(1)\nendef\n$(eval $(call grow,90))",
    ],
)
PYTHON = Language(
    "setup.py",
    f"{sys.executable} -IS setup.py",
    'def default():\n    return ["70", "80", "86"]\nARCHS = default()',
    'FLAGS = [f"<{a}>" for a in ARCHS]',
    "print(FLAGS)",
    [
        'ARCHS.extend(["90"])',
        "ARCHS = ARCHS[1:]",
        "del ARCHS[0]",
        "ARCHS.pop()",
        'ARCHS = [*ARCHS, "90"]',
        'ARCHS, other = ["75", "90"], 1',
        'def grow():\n    ARCHS.append("90")\ngrow()',
        'def reset():\n    global ARCHS\n    ARCHS = ["75", "90"]\nreset()',
        'ARCHS.insert(9, "90")\nARCHS.pop(0)',
        'def get(archs="75;90"):\n    return archs.split(";")\nARCHS = get()',
        "FLAGS.pop(0)",
        'assert "80" in ARCHS or "86" in ARCHS',
        'FLAGS = [f for f in FLAGS if "_70" not in f]',
    ],
    [
        'ARCHS[0] = "75"',
        "last = ARCHS.pop()",
        "_, *ARCHS = ARCHS",
        'other = ARCHS\nother.append("90")',
        'other = ARCHS\nother += ["90"]',
        'def grow(x):\n    x.append("90")\ngrow(ARCHS)',
    ],
)


def cases(kind):
    languages = (SHELL, CMAKE, MAKE, PYTHON)
    return [pytest.param(each, one, id=one) for each in languages for one in getattr(each, kind)]


def tree_of(language, change, folder):
    if language is CMAKE:
        need("cmake")
    return Tree(folder, {language.path: language.program(change)})


@pytest.mark.parametrize(("language", "change"), cases("followed"))
def test_a_change_is_followed(tmp_path, language, change):
    tree = tree_of(language, change, tmp_path)
    assert tree.effective("12.8") == [" ".join(sorted(language.built(tmp_path)))]


@pytest.mark.parametrize(("language", "change"), cases("unknown"))
def test_what_is_not_followed_is_unknown(tmp_path, language, change):
    assert any(
        "computes it" in each for each in tree_of(language, change, tmp_path).effective("12.8")
    )


@pytest.mark.parametrize("arch", ["70", "80", "90"])
@pytest.mark.parametrize(("language", "change"), cases("followed") + cases("unknown"))
def test_an_edit_does_what_was_asked_or_says_that_it_did_not(tmp_path, language, change, arch):
    tree = tree_of(language, change, tmp_path)
    before = expected = language.built(tmp_path)
    with suppress(RelconError):
        edit = tree.edit(cuda="12.8", **{"remove" if arch in before else "add": arch})
        expected = before if edit.change.omissions and not edit.change else before ^ {arch}
    assert language.built(tmp_path) == expected, tree.read(language.path)
