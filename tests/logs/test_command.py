"""`relcon explain`: what it reads, what it refuses, and where it points."""

import gzip
import json
import random
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relcon.errors import RelconError
from relcon.logs import inputs
from relcon.logs.causes import explain
from relcon.logs.index import LogIndex
from support.logs import LOGS, ids
from support.repos import commit, write

NOT_PIC = (LOGS / "not-pic-vendor-archive.log").read_bytes()
CANCELLED = (LOGS / "infra-cancelled.log").read_bytes()
TEXT = NOT_PIC.decode("utf-8-sig")


def found(relcon, *arguments):
    return [(c["id"], c["line"], c["log"]) for c in relcon.json("explain", *arguments)["causes"]]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        NOT_PIC,
        gzip.compress(NOT_PIC),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.encode("utf-16-le"),
        gzip.compress(TEXT.encode("utf-16-be")),
        b"begun as UTF-8, " + TEXT.encode("utf-16"),
        "détail ".encode("latin-1") + NOT_PIC,
        TEXT.replace(" ", "\xa0").encode(),
    ],
    ids=["plain", "gzip", "PowerShell", "no BOM", "packed UTF-16", "appended", "Latin-1", "pasted"],
)
def test_a_log_is_read_however_it_was_saved(relcon, tmp_path, content):
    write(tmp_path, {"ci.log": content})
    assert found(relcon, "ci.log") == [("not-pic", 10, "")]


def test_a_pipe_is_read(tmp_path):
    command = [sys.executable, "-m", "relcon", "explain", "-", "--format", "json"]
    done = subprocess.run(command, input=gzip.compress(NOT_PIC), capture_output=True, cwd=tmp_path)
    assert done.returncode == 0
    assert json.loads(done.stdout)["causes"][0]["id"] == "not-pic"


def test_a_zip_of_a_run_names_each_cause_once_and_leaves_out_the_jobs_it_cancelled(
    relcon, tmp_path
):
    members = {
        "0_linux.txt": NOT_PIC,
        "linux/3_Build.txt": NOT_PIC,
        "linux/4_Empty.txt": b"",
        "1_windows.txt": CANCELLED,
        "2_arm.txt": (LOGS / "overflow-aarch64-call26.log").read_bytes(),
    }
    assert found(relcon, zipped(tmp_path / "logs.zip", members)) == [
        ("not-pic", 10, "0_linux.txt"),
        ("relocation-overflow", 9, "2_arm.txt"),
    ]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (gzip.compress(b""), "is empty"),
        (random.Random(1).randbytes(5000), "is binary"),
        (b"\x7fELF\2\1\1" + bytes(5000), "is binary"),
        (b"\xff" * 5000, "is binary"),
        (gzip.compress(NOT_PIC)[:-30], "cut short"),
        (b"PK\3\4 and no more", "damaged"),
        (b"<!DOCTYPE html>\n<title>Sign in</title>", "HTML page"),
    ],
    ids=range(9),
)
def test_what_is_no_log_is_refused(relcon, tmp_path, content, complaint):
    write(tmp_path, {"ci.log": content})
    assert complaint in relcon.refuses("explain", "ci.log")


def test_the_log_must_be_named_and_exist(relcon):
    assert "Name a log" in relcon.refuses("explain")
    assert "does not exist" in relcon.refuses("explain", "ci.log")


def test_a_log_with_no_failure_gets_no_check_mark(relcon):
    result = relcon("explain", LOGS / "clean-msvc.log")
    assert (result.status, result.out) == (0, "relcon found no failure in the log.\n")


def test_no_escape_code_reaches_the_terminal(relcon, tmp_path):
    line = "a.c:1:1: error: \x1b]0;title\x07\x1bc\x1b[2Jbad \x9b1m\x08 name\x1b\n"
    write(tmp_path, {"ci.log": line.encode()})
    (cause,) = relcon.json("explain", "ci.log")["causes"]
    assert cause["summary"] == "a.c:1: bad \ufffd1m\ufffd name"
    assert LogIndex.unpacked(tmp_path / "ci.log")[0] == "a.c:1:1: error: bad \ufffd1m\ufffd name"


def test_where_the_chunks_are_cut_makes_no_difference():
    content = (LOGS / "two-causes-parallel.log").read_bytes()
    whole = explain(b"filler\n" * 1000 + content)
    assert [cause.line for cause in whole] == [1004, 1009]
    for shift in range(0, len(content), 47):
        padding = b"x" * (inputs.CHUNK_BYTES - shift - 1000) + b"\n" * 1000
        assert explain(padding + content) == whole


def test_a_message_inside_one_huge_line_is_found():
    flags = b" -DWITH_error=1" * 100_000
    (cause,) = explain(flags + b" a.o: undefined reference to `launch' " + flags)
    assert (cause.line, cause.details["symbol"]) == (1, ("launch",))


def test_a_flood_of_one_trigger_in_a_huge_line_hides_no_other():
    flood = b"".join(b"step %d failed " % number for number in range(40_000))
    (cause,) = explain(flood + b" a.o: undefined reference to `launch' " + flood)
    assert (cause.line, cause.details["symbol"]) == (1, ("launch",))


def test_every_excerpt_of_a_huge_line_can_show_an_error():
    wrapper, filler = b"error: command 'cc' failed ", b"x " * 20_000
    (cause,) = explain(filler.join([wrapper, b"KeyError: 'arch' ", wrapper]))
    assert cause.summary.endswith("(the first error; not a cause that relcon knows)")


def test_a_flood_of_one_cause_is_counted_and_hides_no_other():
    flood = "".join(f"a.o: undefined reference to `f{number}'\n" for number in range(3000))
    last = "a.o: undefined reference to `__fatbinwrap_0b5a1e59_4_b_cu_1f2e3d4c'\n"
    undefined, device_link = explain((flood + last).encode())
    assert (undefined.count, len(undefined.details["symbol"])) == (3000, 50)
    assert (device_link.id, device_link.line) == ("missing-device-link", 3001)


@given(st.integers(0, len(NOT_PIC)), st.integers(0, 400), st.binary(max_size=40))
def test_a_damaged_log_gives_causes_or_a_clear_error(start, length, junk):
    try:
        causes = explain(NOT_PIC[:start] + junk + NOT_PIC[start + length :])
    except RelconError:
        return
    assert all(cause.summary.replace("\t", "").isprintable() and cause.line > 0 for cause in causes)


@pytest.mark.parametrize(
    ("log", "place"),
    [
        ("arch-dropped-by-toolkit.log", "ci/build.sh:2"),
        ("not-found-removed-archive.log", "CMakeLists.txt:3"),
        ("not-found-cmake-target.log", "CMakeLists.txt:4"),
        ("compile-removed-field.log", "device_info.cu:5"),
    ],
)
def test_in_a_checkout_a_cause_points_at_the_line_to_change(relcon, tmp_path, log, place):
    files = {
        "ci/build.sh": 'set -e\nexport TORCH_CUDA_ARCH_LIST="7.0;8.0"\n',
        "ci/new.sh": 'export TORCH_CUDA_ARCH_LIST="9.0"\n',
        "CMakeLists.txt": """
            # cufft_static_nocallback needs no device link
            add_library(ops fft.cpp)
            target_link_libraries(ops CUDA::cufft_static_nocallback)
            target_link_libraries(ops CUDA::nvToolsExt)
        """,
        "device_info.cu": "\n",
    }
    commit(tmp_path, "Start", files)
    assert relcon.json("explain", LOGS / log)["causes"][0]["places"] == [place]
    assert place in relcon("explain", LOGS / log).out


TRACEBACK = """\
Traceback (most recent call last):
  File "/tmp/pip-req-build-a1/setup.py", line 7, in <module>
    archs = os.environ["ARCHS"]
  File "/usr/lib/python3.11/os.py", line 679, in __getitem__
    raise KeyError(key) from None
KeyError: 'ARCHS'
"""


@pytest.mark.parametrize(
    ("log", "places"),
    [
        ("CMake Error at ops/CMakeLists.txt:9 (message):\n  No.\n", ["ops/CMakeLists.txt:9"]),
        ("CMake Error at _deps/fmt/CMakeLists.txt:9 (message):\n  No.\n", []),
        ("Makefile:2: *** missing separator.  Stop.\n", ["Makefile:2"]),
        (TRACEBACK, ["setup.py:7"]),
        (TRACEBACK.replace("KeyError: 'ARCHS'", "retrying\nfatal: no such remote"), []),
    ],
)
def test_an_unknown_cause_points_at_the_line_that_its_error_names(relcon, tmp_path, log, places):
    files = dict.fromkeys(["CMakeLists.txt", "ops/CMakeLists.txt", "Makefile", "setup.py"], "\n")
    commit(tmp_path, "Start", files | {"ci.log": log})
    (cause,) = relcon.json("explain", "ci.log")["causes"]
    assert (cause["id"], cause["places"]) == ("unknown", places)


def test_the_failed_jobs_of_a_pull_request_are_explained(relcon, github):
    github.add_pull(7, "Add CUDA 13")
    github.add_check(7, "lint", "success", log=b"error: harmless\n")
    github.add_check(7, "linux", "failure", log=NOT_PIC)
    github.add_check(7, "windows", "cancelled", log=CANCELLED)
    github.add_check(7, "docs", "failure", log=b"it just stopped\n")
    github.add_check(7, "mac", "failure", log=b"")
    output = relcon.json("explain", "--pr", "7")
    assert [(c["id"], c["log"]) for c in output["causes"]] == [
        ("unknown", "docs"),
        ("not-pic", "linux"),
    ]
    assert [skipped["rule"] for skipped in output["skipped"]] == ["mac"]


def test_the_index_follows_a_log_as_it_grows(tmp_path):
    index = LogIndex(path := tmp_path / "build.log")
    assert (index.grow(), len(index)) == (False, 0)
    lines = [f"line {number}" + "." * (number % 97) for number in range(5000)]
    text = "\n".join(lines)
    with path.open("w") as file:
        for start in range(0, len(text), 50_001):
            file.write(text[start : start + 50_001])
            file.flush()
            assert index.grow()
            assert index[len(index) - 2] == lines[len(index) - 2]
    assert [index[row] for row in range(len(index))] == lines


def test_the_index_of_a_zip_finds_each_causes_line(tmp_path):
    path = zipped(tmp_path / "logs.zip", {"a.txt": b"fine", "b.txt": TEXT.encode("utf-16")})
    index, causes = LogIndex.unpacked(path), explain(path)
    assert ids(causes) == ["not-pic"]
    assert index[index.row_of(causes[0])].endswith("recompile with -fPIC")


@pytest.mark.parametrize(
    "message",
    [
        "Fehler: »y« nicht deklariert",
        "erreur fatale\xa0: y.h : absent",
        "错误\uff1ay 未声明",
    ],
)
def test_a_translated_compiler_error_is_a_failure(message):
    assert ids(explain(f"gcc -c x.c\nx.c:1:9: {message}\n".encode())) == ["unknown"]


def test_a_pull_request_with_no_readable_log_is_not_explained(relcon, github):
    github.add_pull(7, "Add CUDA 13")
    github.add_suite(7, "startup_failure", "Wheels")
    (skipped,) = relcon.json("explain", "--pr", "7", status=2)["skipped"]
    assert (skipped["rule"], skipped["why"][:27]) == ("Wheels", "it has no job log on GitHub")


def test_the_linker_script_is_the_remedy_only_where_it_helps():
    def remedy(relocation):
        (cause,) = explain(f"a.o:(.text+0x1): relocation truncated to fit: {relocation}".encode())
        return cause.remedy

    assert (remedy("R_X86_64_PC32"), remedy("R_AARCH64_CALL26")) == ("linker-script", None)
