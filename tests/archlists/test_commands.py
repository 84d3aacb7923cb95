"""An edit inside a command leaves every other argument as it was. The real shell is the judge."""

import json
import random
import re
import shlex
import subprocess
import sys
import tomllib
from itertools import product

import pytest
import yaml

from relcon.errors import RelconError
from support.lists import Tree
from support.tools import need

FLAGS = ["-arch=sm_80", "-gencode arch=compute_80,code=sm_80"]
A_FLAG = r"(?:-arch=sm_\d+|-gencode(?:%s)arch=compute_\d+,code=sm_\d+)"
WORKFLOW = "jobs:\n  a:\n    steps:\n      - run: %s\n"
SPY = '#!/bin/sh\nprintf "<%s>" "${0##*/}" "$@" "$NVCCFLAGS" "$CMAKE_ARGS" "$TORCH_CUDA_ARCH_LIST"'


def commands():
    def words(prefix, value):
        bare = [] if re.search("[; ]", value) else [prefix + value]
        return [f'{prefix}"{value}"', f"{prefix}'{value}'", f'"{prefix}{value}"', *bare]

    for flag in FLAGS:
        yield f"nvcc -O3 {flag} a.cu"
        for value in (flag, f"-O3 {flag} -g"):
            yield from (f"gmake {word} -j4" for word in words("CFLAGS=", value))
            yield from (f"NVCCFLAGS={word} pip wheel ." for word in words("", value))
    for value in ("80", "75;80"):
        yield from (f"pip wheel -C {word}" for word in words("CMAKE_CUDA_ARCHITECTURES=", value))
        arguments = f"-DA=1 -DCMAKE_CUDA_ARCHITECTURES={value} -DB=2"
        yield from (f"CMAKE_ARGS={word} pip wheel ." for word in words("", arguments))
    for value in ("8.0", "7.5 8.0"):
        yield from (f"env {word} pip wheel ." for word in words("TORCH_CUDA_ARCH_LIST=", value))


def quoted(text):
    return '"' + re.sub(r'(["\\$])', r"\\\1", text) + '"'


WRAPPERS = [
    str,
    lambda command: f"bash -c {quoted(command)}",
    lambda command: f"bash -e -o pipefail -c {quoted(command)}",
    lambda command: f"eval {quoted(command)}",
    lambda command: f"echo {quoted(command)} | bash",
    lambda command: f'CMD={quoted(command)}; eval "$CMD"',
]


def bash(script):
    return ["bash", "-c", script]


def in_python(_):
    return [sys.executable, "-IS", "setup.py"]


def in_workflow(text):
    return bash(yaml.safe_load(text)["jobs"]["a"]["steps"][0]["run"])


def argv(command):
    return bash(command) if re.match(r"\w+=|eval", command) else shlex.split(command)


HOSTS = {
    "shell": ("a.sh", str, bash),
    "make": ("Makefile", lambda c: "all:\n\t" + c.replace("$", "$$"), lambda _: ["make", "-s"]),
    "docker": (
        "Dockerfile",
        lambda c: f"FROM a\nRUN {json.dumps(argv(c))}",
        lambda text: json.loads(text.partition("RUN")[2]),
    ),
    "yaml": (".github/workflows/a.yml", lambda c: WORKFLOW % json.dumps(c), in_workflow),
    "toml": (
        "pyproject.toml",
        lambda c: f"before-all = {json.dumps(c)}",
        lambda text: bash(tomllib.loads(text)["before-all"]),
    ),
    "system": ("setup.py", lambda c: f"import os\ncmd = {c!r}\nos.system(cmd)", in_python),
    "subprocess": ("setup.py", lambda c: f"import subprocess as s\ns.run({argv(c)!r})", in_python),
    "cmake": (
        "a.cmake",
        lambda c: f"execute_process(COMMAND {' '.join(map(quoted, argv(c)))})",
        lambda _: ["cmake", "-P", "a.cmake"],
    ),
}


def arguments(tree, host):
    """Return what the program is given, with `@` for the list; and the list."""
    path, _, runner = HOSTS[host]
    env = {"PATH": f"{tree.root.parent}:/usr/bin:/bin"}
    printed = subprocess.check_output(runner(tree.read(path)), cwd=tree.root, env=env, text=True)
    archs = {n.replace(".", "") for n in re.findall(r"(?:sm_|(?<![\w.]))(\d\.?\d)\b", printed)}
    if printed.startswith("<nvcc>"):
        return re.sub(f"(<{A_FLAG % '=|><'}>)+", "<@>", printed), archs
    entry = rf"(?:{A_FLAG % '=| '}|\d\.?\d(?:-real)?)"
    return re.sub(f"{entry}([; ]{entry})*", "@", printed), archs


@pytest.mark.parametrize("host", HOSTS)
def test_a_new_arch_stays_in_its_argument(tmp_path, host):
    if host == "cmake":
        need("cmake")
    for name in ("nvcc", "gmake", "pip"):
        (tmp_path / name).write_text(SPY)
        (tmp_path / name).chmod(0o755)
    path, written, _ = HOSTS[host]
    cases = random.Random(host).sample(list(product(WRAPPERS, commands())), 30)
    made = 0
    for number, (wrapped, command) in enumerate(cases):
        tree = Tree(tmp_path / str(number), {path: written(wrapped(command)) + "\n"})
        shape, archs = arguments(tree, host)
        try:
            tree.edit(add="86")
        except RelconError:
            continue
        assert arguments(tree, host) == (shape, archs | {"86"}), tree.read(path)
        made += 1
    assert made >= 15


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (
            "Dockerfile",
            'FROM a\nRUN make NVCC_GENCODE="-gencode=arch=compute_80,code=sm_80"',
            'FROM a\nRUN make NVCC_GENCODE="-gencode=arch=compute_80,code=sm_80 '
            '-gencode=arch=compute_86,code=sm_86"',
        ),
        (
            "setup.py",
            'args = ["-DCMAKE_CUDA_FLAGS=-arch=sm_80", "-GNinja"]',
            'args = ["-DCMAKE_CUDA_FLAGS=-arch=sm_80 -gencode=arch=compute_86,code=sm_86", '
            '"-GNinja"]',
        ),
        (
            "Makefile",
            'all:\n\tCMD="pip wheel -C CUDAARCHS=80"; eval "$$CMD"',
            'all:\n\tCMD="pip wheel -C CUDAARCHS=\'80;86-real\'"; eval "$$CMD"',
        ),
        (
            "setup.py",
            'args = "-DCUDAARCHS=80"\nos.system(f"cmake {args} .")',
            'args = "-DCUDAARCHS=\'80;86-real\'"\nos.system(f"cmake {args} .")',
        ),
        ("a.sh", 'CMD="cmake -DCUDAARCHS=80"\n$CMD', 'CMD="cmake -DCUDAARCHS=80;86-real"\n$CMD'),
        (
            "ci.yml",
            "CIBW_ENVIRONMENT: CUDAARCHS=80 A=1",
            'CIBW_ENVIRONMENT: CUDAARCHS="80;86-real" A=1',
        ),
    ],
)
def test_quotes_come_only_where_a_shell_reads_them(tmp_path, path, before, after):
    tree = Tree(tmp_path, {path: before})
    tree.edit(add="86")
    assert tree.read(path) == after


def gencode(*numbers, joint=" "):
    return joint.join(f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers)


@pytest.mark.parametrize(
    ("path", "form", "joint"),
    [
        ("a.cmake", "set(CUDA_NVCC_FLAGS -O3 %s)", " "),
        ("a.cmake", 'list(APPEND CUDA_NVCC_FLAGS "%s")', ";"),
        ("a.cmake", 'set(CMAKE_CUDA_FLAGS "%s")', " "),
        ("a.cmake", 'set(F "%s")\nset_target_properties(a PROPERTIES COMPILE_FLAGS ${F})', " "),
        ("a.cmake", "target_compile_options(a PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:%s>)", " "),
        ("Makefile", "GENCODE = \\\n\t%s\n", " \\\n\t"),
        ("a.sh", "bash <<EOF\nnvcc %s a.cu\nEOF\n", " "),
        ("a.sh", "bash - <<EOF\nnvcc %s a.cu\nEOF\n", " "),
    ],
)
def test_a_lone_flag_gets_its_neighbour_as_the_place_needs_it(tmp_path, path, form, joint):
    tree = Tree(tmp_path, {path: form % gencode(80)})
    tree.edit(add="86")
    assert tree.read(path) == form % gencode(80, 86, joint=joint)


ROW = "jobs:\n  a:\n    strategy:\n      matrix:\n        include:\n          - cuda_archs: 8.0\n"


@pytest.mark.parametrize(
    ("path", "script"),
    [
        ("ci.yml", ROW + "    steps:\n      - run: CUDA_ARCHS=${{ matrix.cuda_archs }} make"),
        ("Makefile", f"GENCODE = {gencode(80)}\nall:\n\tmake -C a FLAGS=$(GENCODE)"),
        ("a.sh", f"GENCODE={gencode(80)}\nmake NVCC_GENCODE=$GENCODE"),
        ("a.sh", f'GENCODE={gencode(80)}\nnvcc "$GENCODE" a.cu'),
        ("a.sh", 'ARGS="-DCUDAARCHS=80"\neval "cmake $ARGS a"\ncmake $ARGS b'),
        ("a.sh", 'CUDA_ARCHS=80\nbash -c "cmake -DCUDAARCHS=$CUDA_ARCHS"'),
        ("CMakeLists.txt", "ExternalProject_Add(a CMAKE_ARGS -DCUDAARCHS=80)"),
    ],
)
def test_a_value_that_its_command_would_cut_off_is_left_alone(tmp_path, path, script):
    with pytest.raises(RelconError, match="has to stay one word"):
        Tree(tmp_path, {path: script}).plan(add="86")


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("a.sh", 'ARGS="-DCUDAARCHS=%s"\nstep "configuring with $ARGS"\ncmake $ARGS'),
        ("setup.py", 'run("cmake -DCUDAARCHS=%s".split())'),
        ("setup.py", 'CUDAARCHS = "%s"\nos.system(f"cmake -DA={shlex.quote(CUDAARCHS)}")'),
        ("setup.py", 'c = "ls"\nos.system(c)\nc = ["cmake", "-DCUDAARCHS=%s"]\nrun(c)'),
        ("setup.py", 'c = ["cmake", "-DCUDAARCHS=%s"]\nrun(shlex.join(c), shell=True)'),
        ("a.cmake", 'add_custom_target(a COMMAND env "CUDAARCHS=%s" make VERBATIM)'),
        ("a.sh", 'need() { local -n v=$1; [ -n "$v" ]; }\nCUDAARCHS="%s"\nneed CUDAARCHS'),
        ("compose.yml", "services:\n  a:\n    environment:\n      - CUDAARCHS=%s"),
        ("a.cmake", 'execute_process(COMMAND cmake "-DCUDAARCHS=%s")'),
        ("Dockerfile", 'FROM a\nARG A="%s"\nRUN ["sh", "-c", "cmake -DCUDAARCHS=${A}"]'),
        ("Makefile", "export A = %s\nall:\n\tbash -c 'cmake -DCUDAARCHS=$$A'"),
    ],
)
def test_a_value_that_no_shell_reads_again_needs_no_quotes(tmp_path, path, form):
    tree = Tree(tmp_path, {path: form % "80"})
    tree.edit(add="86")
    assert tree.read(path) == form % "80;86-real"


def test_a_batch_file_keeps_its_escaped_quotes(tmp_path):
    command = r"nvcc -gencode=arch=compute_80,code=\"sm_80,compute_80\" a.cu"
    assert Tree(tmp_path, {"a.bat": command}).effective() == ["80 /80"]
