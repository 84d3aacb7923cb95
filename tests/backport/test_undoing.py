"""Each case is a file, a change to it, and what `--matching` leaves. Git makes the diffs."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from relcon.backport.undoing import Undoing, naming
from relcon.git.diffs import diff_trees
from relcon.git.objects import FILE_MODE, Entry, Objects
from support.repos import git


@pytest.fixture(scope="module")
def undoing(tmp_path_factory):
    git(root := tmp_path_factory.mktemp("objects"), "init")
    objects = Objects(root)
    empty = objects.empty_tree()

    def start(path, old, new):
        old, new = old.encode(), new.encode()
        entries = [{path: Entry(FILE_MODE, objects.write(text))} for text in (old, new)]
        (file,) = diff_trees(objects, *(objects.tree_with(empty, each) for each in entries))
        return Undoing(file, old, new), file

    return start


def matching(undoing, text, path, old, new):
    undone, _ = undoing(path, old, new)
    undone.undo_matching(naming(text))
    return undone.content().decode()


# A path, the text before the entries, one entry for version V, and the text after them.
LAYOUTS = {
    "yaml list": ("ci.yml", "cuda:\n", '- "V"\n', "os: linux\n"),
    "yaml jobs": (
        "ci.yml",
        "jobs:\n",
        "  cuda-V:\n    os: linux\n    steps:\n    - run: V\n\n",
        "",
    ),
    "yaml rows": ("ci.yml", "include:\n", "  - os: linux\n    cuda: V\n    gpu: T4\n", "x: 1\n"),
    "python dict": ("m.py", "A = {\n", '    "V": (\n        "nccl"\n    ),\n', "}\n"),
    "shell case": ("i.sh", "case $1 in\n", "  V)\n    install\n    ;;\n", "esac\n"),
    "shell functions": ("i.sh", "set -e\n\n", "function cuda-V {\n  fetch\n}\n\n", "main\n"),
    "shell ifs": ("i.sh", "set -e\n", "if [[ $C == V ]]; then\n  fetch\nfi\n", "main\n"),
    "shell elifs": ("i.sh", "if old; then\n  no\n", "elif [[ $C == V ]]; then\n  fetch\n", "fi\n"),
    "repeated keys": ("v.txt", "", "cuda=V\n", "end\n"),
    "calls": ("m.py", "", 'build("V", "9.1")\n', "run()\n"),
    "stages": ("Dockerfile", "FROM base\n\n", "FROM base as cudaV\nRUN install\n\n", "FROM end\n"),
    "tables": ("c.toml", "", '[cuda."V"]\ncudnn = 9\n\n', "[other]\n"),
    "headings": ("r.md", "# Builds\n\n", "## CUDA V\n\nSupported.\n\n", "## Help\n"),
    "conditionals": ("k.cu", "", "#if CUDA(V)\nint x;\n#endif\n", "int y;\n"),
    "crlf": ("ci.yml", "jobs:\r\n", "  cuda-V:\r\n    os: windows\r\n", "x: 1\r\n"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_one_entry_comes_back_or_goes_and_its_successor_stays(undoing, layout):
    path, start, entry, end = LAYOUTS[layout]

    def file(*versions):
        return start + "".join(entry.replace("V", version) for version in versions) + end

    old, new = file("12.8", "12.9"), file("12.8", "13.0")
    assert matching(undoing, "12.9", path, old, new) == file("12.8", "12.9", "13.0")
    assert matching(undoing, "13.0", path, old, new) == file("12.8")
    old, new = file("12.6", "12.8", "12.9", "13.0"), file("12.6", "13.0")
    assert matching(undoing, "12.9", path, old, new) == file("12.6", "12.9", "13.0")


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('A = ["12.8", "12.9"]', 'A = ["12.8", "13.0"]', 'A = ["12.8", "12.9", "13.0"]'),
        ('A = ["12.9-arm"]', 'A = ["13.0-arm"]', 'A = ["12.9-arm", "13.0-arm"]'),
        ('set(V "12.6;12.9")', 'set(V "13.0")', 'set(V "12.9;13.0")'),
        (
            "for v in 12.8 12.9; do",
            "for v in 12.8 13.0 13.1; do",
            "for v in 12.8 12.9 13.0 13.1; do",
        ),
        ("CUDA 12.8, 12.9 work.", "CUDA 12.8, 13.0 work.", "CUDA 12.8, 12.9, 13.0 work."),
        ("ARG CUDA=12.9", "ARG CUDA=13.0", "ARG CUDA=12.9"),
        ("\ufeffCUDA=12.9", "\ufeffCUDA=13.0", "\ufeffCUDA=12.9"),
        ("FROM cuda:12.9.1", "FROM cuda:13.0.0", "FROM cuda:12.9.1"),
        ("  acme/ci:cuda12.9 \\", "  acme/ci:cuda13.0 \\", "  acme/ci:cuda12.9 \\"),
        ("if old or cu129:", "if old:", "if old or cu129:"),
        ('[\n "12.8",\n "12.9"\n]', '[\n "12.8",\n "13.0"\n]', '[\n "12.8",\n "12.9",\n "13.0"\n]'),
        ('[\n "12.8",\n "12.9"\n]', '[\n "12.8"\n]', '[\n "12.8",\n "12.9"\n]'),
        ("a: 1\nb_129: 1", "a: 2", "a: 2\nb_129: 1"),
    ],
)
def test_an_edited_statement_is_mended_and_never_doubled(undoing, old, new, expected):
    assert matching(undoing, "12.9", "file", old + "\n", new + "\n") == expected + "\n"


def test_a_frame_comes_back_around_the_code_that_stayed(undoing):
    old = "#if CUDA_12_9\nint x;\n#endif\nint y;\n"
    assert matching(undoing, "12.9", "k.cu", old, "int x;\nint y;\n") == old


lines = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "@@ -1\n", "\f\n"]), max_size=8)
texts = st.builds(lambda rows, end: "".join(rows) + end, lines, st.sampled_from(["", "z"]))


@settings(max_examples=25)
@given(texts, texts)
def test_undoing_every_line_gives_the_old_file_and_none_the_new(undoing, old, new):
    assume(old != new)
    undone, file = undoing("file", old, new)
    assert undone.content() == new.encode()
    undone.undo_lines({line.number for line in file.changed})
    assert undone.content() == old.encode()
