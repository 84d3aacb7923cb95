"""Tests on what scripts work out from the toolkit's version, held to their interpreters."""

import os
import subprocess
import sys

import pytest

from relcon.errors import RelconError
from support.lists import Tree
from support.tools import need

PROGRAMS = {
    "a.sh": (
        "bash a.sh",
        '{}; then CUDA_ARCHS="80 90"; else CUDA_ARCHS="75 86"; fi\necho $CUDA_ARCHS',
    ),
    "a.cmake": (
        "cmake -DCUDA_VERSION=$CUDA_VERSION -P a.cmake",
        "{}\nset(CUDA_ARCHS 80 90)\nelse()\nset(CUDA_ARCHS 75 86)\nendif()\n"
        "message(${{CUDA_ARCHS}})",
    ),
    "a.mk": (
        "make -s -f a.mk",
        "{}\nCUDA_ARCHS = 80 90\nelse\nCUDA_ARCHS = 75 86\nendif\nall:\n\t@echo $(CUDA_ARCHS)",
    ),
    "setup.py": (
        f"{sys.executable} -IS setup.py",
        'import os\ncuda_version = os.environ["CUDA_VERSION"]\n{}:\n    CUDA_ARCHS = [80, 90]\n'
        "else:\n    CUDA_ARCHS = [75, 86]\nprint(CUDA_ARCHS)",
    ),
}
TESTS = {
    "a.sh": [
        r'if [ "$(printf "%s\n" 12.8 $CUDA_VERSION | sort -V | head -n1)" = 12.8 ]',
        r'if [ "$(printf "%s\n" 12.8 $CUDA_VERSION | sort -V | tail -1)" = 12.8 ]',
        'if [ "${CUDA_VERSION:3:1}" -ge 8 ]',
        "if [ $(echo $CUDA_VERSION | awk -F. '{print $2}') -ge 8 ]",
        "if (( ${CUDA_VERSION%.*} * 10 + ${CUDA_VERSION#*.} >= 128 ))",
        "NEXT=$(( ${CUDA_VERSION%.*} + 1 ))\nif [ $NEXT -ge 13 ]",
        'if [[ " 12.8 13.0 " == *" $CUDA_VERSION "* ]]',
        'IFS=. read -r A B <<< "$CUDA_VERSION"\nif [ $A -eq 12 ] && [ $B -ge 8 ]',
        r"if printf '%s\n' 12.8 $CUDA_VERSION | sort -V -C",
        r'if echo $CUDA_VERSION | grep -Eq "^(12\.[89]|13)"',
        r'if echo $CUDA_VERSION | grep "^12\.4" > /dev/null',
        "if [[ $CUDA_VERSION =~ ^([0-9]+)[.] ]]; then M=${BASH_REMATCH[1]}; fi\nif [ $M -ge 13 ]",
        "NEW=false\n[[ $CUDA_VERSION == 13.* ]] && NEW=true\nif $NEW",
    ],
    "a.cmake": [
        'if(CUDA_VERSION MATCHES "^1[3-9]")',
        "set(LEAST 12.8)\nif(CUDA_VERSION VERSION_GREATER_EQUAL LEAST)",
        "set(NEW_CUDA OFF)\nif(CUDA_VERSION VERSION_GREATER 12.7)\nset(NEW_CUDA ON)\nendif()\n"
        "if(NEW_CUDA)",
        "if(CUDA_VERSION GREATER 12)",
        "if(CUDA_VERSION VERSION_EQUAL 12)",
        "if(CUDA_VERSION EQUAL 11.8 OR CUDA_VERSION GREATER 12.4 AND CUDA_VERSION GREATER 12.9)",
        'string(REPLACE "." ";" PARTS ${CUDA_VERSION})\nlist(GET PARTS 1 X)\nif(X GREATER 4)',
    ],
    "a.mk": [
        "ifeq ($(firstword $(sort 12.8 $(CUDA_VERSION))),12.8)",
        "ifneq ($(filter 12.%,$(CUDA_VERSION)),)",
        "M := $(word 2,$(subst ., ,$(CUDA_VERSION)))\nifeq ($(shell test $(M) -ge 8; echo $$?),0)",
    ],
    "setup.py": [
        "if float(cuda_version) > 12",
        "if int(float(cuda_version)) > 12",
        'if int(cuda_version.split(".")[-1]) >= 8',
        'a, b = map(int, cuda_version.split("."))\nif a * 100 + b >= 1208',
    ],
}


@pytest.mark.parametrize(("path", "test"), [(p, test) for p in TESTS for test in TESTS[p]])
def test_a_condition_is_decided_as_its_interpreter_does(tmp_path, path, test):
    command, program = PROGRAMS[path]
    if path.endswith(".cmake"):
        need("cmake")
    tree = Tree(tmp_path, {path: program.format(test) + "\n"})
    for cuda in ("11.8", "12.0", "12.4", "12.8", "13.0"):
        variables = os.environ | {"CUDA_VERSION": cuda}
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=variables, capture_output=True, check=True
        )
        holds = b"90" in done.stdout + done.stderr
        assert tree.effective(cuda) == ["80 90 /?" if holds else "75 86 /?"], cuda


def test_the_spelling_is_the_one_that_the_bound_has(tmp_path):
    script = PROGRAMS["a.sh"][1].format('if [ "${CUDA_VERSION:2}" -ge 128 ]')
    tree = Tree(tmp_path, {"a.sh": script})
    assert [tree.effective(cuda) for cuda in ("12.6", "12.8")] == [["75 86 /?"], ["80 90 /?"]]


def test_what_an_unknown_program_makes_of_two_versions_is_undecided(tmp_path):
    script = PROGRAMS["a.sh"][1].format('if [ "$(older 12.8 $CUDA_VERSION)" = 12.8 ]')
    (why,) = Tree(tmp_path, {"a.sh": script}).effective("13.0")
    assert why.startswith("it depends on")


def test_dpkg_compares_versions(tmp_path):
    script = PROGRAMS["a.sh"][1].format('if dpkg --compare-versions "$CUDA_VERSION" "ge" 12.8')
    tree = Tree(tmp_path, {"a.sh": script})
    assert [tree.effective(cuda) for cuda in ("12.6", "13.0")] == [["75 86 /?"], ["80 90 /?"]]


def test_a_list_that_no_other_arm_competes_with_takes_a_new_arch(tmp_path):
    script = 'if awk "BEGIN {exit !($CUDA_VERSION >= 12.8)}"; then CUDAARCHS="80;90"; fi'
    assert Tree(tmp_path, {"a.sh": script}).plan(add="120").change


def test_a_new_arch_stays_out_of_arms_whose_toolkits_are_not_known(tmp_path):
    script = PROGRAMS["a.sh"][1].format('if awk "BEGIN {exit !($CUDA_VERSION >= 12.8)}"')
    tree = Tree(tmp_path, {"a.sh": script})
    with pytest.raises(RelconError, match="cannot tell which toolkits meet"):
        tree.plan(add="120")
    assert tree.plan(add="80").change  # Every toolkit that builds sm_86 builds it too.


def test_a_new_arch_stays_out_of_an_old_arm_that_a_derived_variable_chooses(tmp_path):
    test = 'string(REGEX MATCH "^[0-9]+" M "${CUDA_VERSION}")\nif(M GREATER 12)'
    tree = Tree(tmp_path, {"a.cmake": PROGRAMS["a.cmake"][1].format(test)})
    tree.edit(add="120")
    assert [tree.effective(cuda) for cuda in ("12.4", "13.0")] == [["75 86 /?"], ["80 90 120 /?"]]
