"""Messages of tools that cannot run here, and logs that only look like failures."""

from pathlib import Path

import pytest

from relcon.config.model import Config
from relcon.errors import RelconError
from support.logs import causes_in, ids, said
from support.repos import write

ENTRIES = Path(__file__).with_name("wordings.txt").read_text(encoding="utf-8").split("\n===")[1:]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: " ".join(entry.split())[:60])
def test_a_wording_gives_its_cause(entry):
    heading, log = entry.split("\n", 1)
    expected, *mentions = (part.strip() for part in heading.split("|"))
    causes = causes_in(log)
    assert ids(causes) == expected.split()
    fixes = " ".join(cause.fix for cause in causes)
    for mention in mentions:
        if mention.startswith("not: "):
            assert mention.removeprefix("not: ") not in fixes
        elif mention.startswith("fix: "):
            assert mention.removeprefix("fix: ") in fixes
        else:
            assert mention in said(causes)


def test_a_cause_says_whether_a_rerun_may_pass(relcon, tmp_path):
    logs = {
        "lost.log": "The runner has received a shutdown signal.\n",
        "own.log": "KeyError: 'x'\n",
    }
    write(tmp_path, logs)
    causes = [cause for name in logs for cause in relcon.json("explain", name)["causes"]]
    assert [cause["is_infrastructure"] for cause in causes] == [True, False]


@pytest.mark.parametrize(
    ("library", "advice"),
    [
        ("cufft_static_nocallback", "cufft_static, which needs a device link"),
        ("nvToolsExt", "nvtx3"),
        ("lapack_static", "cusolver_lapack_static"),
        ("cuda", "stub"),
        ("zstd", "Install zstd"),
    ],
)
def test_the_fix_for_a_missing_library_knows_what_became_of_it(library, advice):
    (cause,) = causes_in(f"/usr/bin/ld: cannot find -l{library}: No such file or directory")
    assert advice in cause.fix


def test_a_space_after_an_errors_heading_does_not_hide_its_message():
    (cause,) = causes_in("CMake Error at CMakeLists.txt:1 (message): \n  No archs. \n")
    assert cause.summary.startswith("CMake Error at CMakeLists.txt:1 (message): No archs. (")


def test_a_job_that_is_known_to_have_failed_always_has_a_cause():
    (cause,) = causes_in("compiling\nlinking\n", failed=True)
    assert (cause.id, cause.line) == ("unknown", 2)


def test_a_project_adds_a_signature_that_comes_before_relcons(relcon, tmp_path):
    configuration = """
        [[signatures]]
        id = "stale-protos"
        triggers = ["newer version of protoc"]
        patterns = ['(?P<header>\\S+\\.pb\\.h):.* newer version of protoc']
        summary = "{header} is from another protoc[ ({version})]"
        fix = "Delete {header} and run tools/protos.sh."
    """
    log = "gen/op.pb.h:12:2: error: #error made by a newer version of protoc\n"
    write(tmp_path, {"relcon.toml": configuration, "ci.log": log})
    (cause,) = relcon.json("explain", "ci.log")["causes"]
    assert (cause["id"], cause["culprits"]) == ("stale-protos", ["gen/op.pb.h"])
    assert cause["summary"] == "gen/op.pb.h is from another protoc"
    assert cause["fix"] == "Delete gen/op.pb.h and run tools/protos.sh."


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"patterns": ["(open"]}, "is not a pattern"),
        ({"trigger": ["abc"]}, "Did you mean 'triggers'"),
        ({"triggers": []}, "triggers"),
    ],
)
def test_a_faulty_signature_is_refused_by_its_place(change, complaint):
    signature = {"id": "own", "triggers": ["abc"], "patterns": ["abc"]} | change
    with pytest.raises(RelconError, match=rf"signatures\[0\].*{complaint}"):
        causes_in("abc", config=Config(signatures=(signature,)))


CHATTER = "copying a header\nwriting the manifest\n" * 25


def test_a_bare_killed_is_found_far_from_the_end():
    log = f"FAILED: attn.o\nnvcc -c attn.cu\nKilled\n{CHATTER}ninja: build stopped\n{CHATTER}"
    (cause,) = causes_in(log)
    assert (cause.id, cause.line, cause.culprits) == ("out-of-memory", 3, ("attn.o",))


def test_a_long_epilogue_does_not_hide_that_the_tests_passed():
    log = f"OSError: libcuda.so.1: cannot open shared object file\n40 passed in 9s\n{CHATTER}"
    assert causes_in(log) == []


@pytest.mark.parametrize(("ending", "causes"), [("", []), ("FAILED t.py::test_sum", ["unknown"])])
def test_a_last_resort_that_the_job_outlived_is_no_cause(ending, causes):
    log = f"W: Failed to fetch Packages.gz: Hash Sum mismatch\n{CHATTER * 5}{ending}"
    assert ids(causes_in(log)) == causes


def test_a_probe_adds_no_culprit_to_a_real_fault_of_its_kind():
    (cause,) = causes_in("""
        src.c:(.text+0x2f): undefined reference to `pthread_create'
        gmake[1]: *** [CMakeFiles/cmTC_8f1a2.dir/build.make:99: cmTC_8f1a2] Error 1
        main.c:(.text+0x9): undefined reference to `launch'
        gmake[1]: *** [Makefile:2: app] Error 1
    """)
    assert (cause.line, cause.details["symbol"]) == (3, ("launch",))
