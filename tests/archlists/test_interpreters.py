"""Lists and edits in generated programs, held to what bash, CMake, Make and Python compute."""

import random
import re
import subprocess
import sys
from itertools import product

import pytest
from packaging.version import Version

from relcon.archlists.resolution import resolve
from relcon.buildfiles.environment import Environment
from relcon.errors import RelconError
from relcon.gpu.facts import Facts
from support.lists import Tree
from support.repos import apply
from support.tools import need

TOOLKITS = {"12.6": 126, "12.8": 128, "13.0": 130}
ARCHS = ["75", "80", "86", "89", "90"]
CONFIG = "".join(f'[targets.cu{n}]\ncuda = "{cuda}"\n' for cuda, n in TOOLKITS.items())


class Shell:
    path, run = "a.sh", "CUDA_VERSION={number} EXTRAS={switch} bash a.sh"
    begin, end = "", 'echo "$CUDA_ARCHS"'
    opening, chained, otherwise, closing = "if {}; then", "elif {}; then", "else", "fi"
    on_toolkit, on_switch = '[ "$CUDA_VERSION" {} {} ]', '[ "$EXTRAS" = 1 ]'
    relations = ("-ge", "-lt", "-eq")
    sets = ('CUDA_ARCHS="{blanks}"', "export CUDA_ARCHS='{blanks}'")
    changes = (
        'CUDA_ARCHS+=" {blanks}"',
        'CUDA_ARCHS="{blanks} $CUDA_ARCHS"',
        'CUDA_ARCHS="${{CUDA_ARCHS/{one} /}}"',
    )


class CMake:
    path, run = "a.cmake", "cmake -DCUDA_VERSION={number} -DEXTRAS={switch} -P a.cmake"
    begin, end = "", 'message("${CUDA_ARCHS}")'
    opening, chained, otherwise, closing = "if({})", "elseif({})", "else()", "endif()"
    on_toolkit, on_switch = "CUDA_VERSION {} {}", "EXTRAS"
    relations = ("GREATER_EQUAL", "LESS", "EQUAL")
    sets = ("set(CUDA_ARCHS {blanks})", 'set(CUDA_ARCHS "{semicolons}")')
    changes = (
        "list(APPEND CUDA_ARCHS {blanks})",
        "set(CUDA_ARCHS {blanks} ${{CUDA_ARCHS}})",
        "list(REMOVE_ITEM CUDA_ARCHS {one})",
        "list(POP_BACK CUDA_ARCHS LAST)\nlist(PREPEND CUDA_ARCHS ${{LAST}})",
    )


class Make:
    path, run = "a.mk", "make -s -f a.mk CUDA_VERSION={number} EXTRAS={switch}"
    begin, end = "", "all:\n\t@echo $(CUDA_ARCHS)"
    opening, chained, otherwise, closing = "ifeq ({})", "else ifeq ({})", "else", "endif"
    on_toolkit, on_switch = "$(shell test $(CUDA_VERSION) {} {}; echo $$?),0", "$(EXTRAS),1"
    relations = ("-ge", "-lt", "-eq")
    sets = ("CUDA_ARCHS := {blanks}", "CUDA_ARCHS = {blanks}")
    changes = ("CUDA_ARCHS += {blanks}", "CUDA_ARCHS := $(filter-out {one},$(CUDA_ARCHS))")


class Python:
    path = "setup.py"
    run = f"CUDA_VERSION={{number}} EXTRAS={{switch}} {sys.executable} -IS setup.py"
    begin = 'import os\ncuda_version = int(os.environ["CUDA_VERSION"])\nCUDA_ARCHS = []'
    end = "print(CUDA_ARCHS)"
    opening, chained, otherwise, closing = "if {}:", "elif {}:", "else:", ""
    on_toolkit, on_switch = "cuda_version {} {}", 'os.environ["EXTRAS"] == "1"'
    relations = (">=", "<", "==")
    sets = ("CUDA_ARCHS = [{quoted}]", 'CUDA_ARCHS = "{semicolons}".split(";")')
    changes = (
        "CUDA_ARCHS += [{quoted}]",
        'CUDA_ARCHS.append("{one}")',
        'CUDA_ARCHS = [a for a in CUDA_ARCHS if a != "{one}"]',
    )


def program(language, rng):
    """A list that depends on the toolkit, and on a switch that relcon cannot decide."""

    def statement(forms):
        archs = sorted(rng.sample(ARCHS, rng.randint(2, 3)))
        quoted = ", ".join(f'"{arch}"' for arch in archs)
        spellings = {"blanks": " ".join(archs), "semicolons": ";".join(archs), "quoted": quoted}
        return rng.choice(forms).format(one=archs[0], **spellings).splitlines()

    def on_toolkit():
        return language.on_toolkit.format(rng.choice(language.relations), rng.choice([128, 130]))

    def on_either():
        return language.on_switch if rng.random() < 0.5 else on_toolkit()

    def arm(heading):
        is_nested = rng.random() < 0.15
        body = branches(on_either()) if is_nested else statement(language.sets + language.changes)
        return [heading, *(f"  {line}" for line in body if line)]

    def branches(test):
        lines = arm(language.opening.format(test))
        lines += arm(language.chained.format(on_either())) if rng.random() < 0.25 else []
        lines += arm(language.otherwise) if rng.random() < 0.4 else []
        return [*lines, language.closing]

    first = statement(language.sets) if rng.random() < 0.7 else []
    blocks = rng.sample([branches(on_toolkit()), branches(on_either())], 2)
    lines = [language.begin, *first, *blocks[0], *blocks[1], language.end]
    return "\n".join(filter(None, lines)) + "\n"


def computed(language, folder):
    """Return the archs by toolkit and switch."""

    def archs(cuda, switch):
        command = language.run.format(number=TOOLKITS[cuda], switch=switch)
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, check=True)
        return frozenset(re.findall(r"\w+", (done.stdout + done.stderr).decode()))

    return {build: archs(*build) for build in product(TOOLKITS, (0, 1))}


def evaluated(tree, cuda):
    found = (resolve(each, Environment(Version(cuda)), Facts()) for each in tree.scan().lists)
    outcomes = (outcome for resolution in found for outcome in resolution.outcomes)
    return {frozenset(arch.name for arch in each.archs) for each in outcomes if each.archs}


def agrees(language, folder, seed):
    """Hold one program, and one edit of it, to the interpreter. False if no edit is made."""
    rng = random.Random(seed)
    script = program(language, rng)
    tree = Tree(folder, {language.path: script, "relcon.toml": CONFIG})
    expected = computed(language, tree.root)
    for cuda in TOOLKITS:
        assert evaluated(tree, cuda) == {expected[cuda, 0], expected[cuda, 1]} - {frozenset()}, (
            script
        )
    cuda, arch = rng.choice(list(TOOLKITS)), rng.choice(ARCHS)
    had = expected[cuda, 0] | expected[cuda, 1]
    if not had:
        return False
    try:
        tree.edit(cuda=cuda, **{"remove" if arch in had else "add": arch})
    except RelconError:
        return False
    for build in [(cuda, 0), (cuda, 1)]:
        archs = expected[build]
        expected[build] = archs - {arch} if arch in had or not archs else archs | {arch}
    assert computed(language, tree.root) == expected, script + tree.read(language.path)
    return True


@pytest.fixture(params=[Shell, CMake, Make, Python])
def language(request):
    if request.param is CMake:
        need("cmake")
    return request.param


def test_lists_and_edits_agree_with_the_interpreter(tmp_path, language):
    made = [agrees(language, tmp_path / str(seed), seed) for seed in range(12)]
    assert sum(made) >= 8


def adds_where_it_can(language, folder, seed):
    """Add an arch that CUDA 12.6 rejects, with no toolkit named. False if a branch is left."""
    script = program(language, random.Random(seed))
    tree = Tree(folder, {language.path: script, "relcon.toml": CONFIG})
    before = computed(language, tree.root)
    try:
        planned = tree.plan(add="120")
    except RelconError:
        return False
    if any("cannot build" in finding.message for finding in planned.findings):
        return False  # A list that is the same for every toolkit gets it, with that error.
    apply(planned.change, tree.root)
    is_whole = not planned.change.omissions
    for (cuda, switch), archs in computed(language, tree.root).items():
        old = before[cuda, switch]
        wanted = old | {"120"} if old and cuda != "12.6" else old
        assert archs == wanted or (archs == old and not is_whole), script + tree.read(language.path)
    return is_whole


def test_a_new_arch_reaches_only_the_toolkits_that_can_build_it(tmp_path, language):
    made = [adds_where_it_can(language, tmp_path / str(seed), seed) for seed in range(6)]
    assert sum(made) >= 3
