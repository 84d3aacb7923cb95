import gzip

from relcon_screens.widgets.log import LogView
from support.builds import project
from support.console import console
from support.logs import LOGS
from support.repos import write

FILLER = "".join(f"[{number}/200] Building step\n" for number in range(200))
TWO_CAUSES = (
    FILLER + "ld: cannot find -lzstd\n" + FILLER + "k.cu(1): error: [/b] \x1bcbad\n" + FILLER
)


async def test_b_builds_from_any_pane_and_n_walks_the_causes(tmp_path):
    project(tmp_path, {"canned.txt": TWO_CAUSES}, build="cat canned.txt; exit 2")
    async with console(tmp_path, size=(80, 24)) as user:
        await user.press("b")
        user.sees("lib failed with status 2", "2 causes", "201 ld: cannot find -lzstd", "✗ failed")
        await user.press("n")
        user.sees("402 k.cu(1): error: [/b] bad")
        assert "201 ld" not in user.screen
        await user.press("N")
        user.sees("201 ld")
        await user.press("f")
        user.sees("602 of 602 · following")
        await user.press("k")
        assert "following" not in user.screen
        await user.press("4")
        user.sees("library-not-found")


async def test_a_build_says_what_changed_and_an_earlier_one_can_be_opened(tmp_path):
    command = "mkdir -p out; printf 1234 >> out/lib.bin; echo size $(wc -c < out/lib.bin)"
    project(tmp_path, build=command, artifacts=["out"])
    async with console(tmp_path) as user:
        await user.press("2")
        user.sees("Press b to build lib")
        await user.press("b", "b")
        user.sees("size 8", "size: 4 B → 8 B (+4 B)", "no-device-code")
        user.app.screen.query_one("HistoryRows").focus()
        await user.press("j", "enter")
        user.sees("size 4")
    async with console(tmp_path) as user:
        await user.press("2")
        user.sees("lib was built on", "size 8")


async def test_a_build_that_could_not_be_checked_is_not_shown_as_a_pass(relcon, tmp_path):
    project(tmp_path, build="true")
    assert relcon("build").status == 2
    async with console(tmp_path) as user:
        await user.press("b")
        user.sees("▲ lib was built", "could not check artifact-not-built")


async def test_x_cancels_and_t_tries_another_list(tmp_path):
    project(tmp_path, build='echo "for $CUDAARCHS"; [ -n "$CUDAARCHS" ] || sleep 600')
    async with console(tmp_path) as user:
        await user.pilot.press("b")
        await user.awaits("1 for")
        user.burst("ctrl+c")
        await user.awaits("The running build will be stopped")
        await user.pilot.press("n", "b")
        user.sees("A build is running")
        await user.press("x")
        user.sees("Cancelled")
        await user.press("t")
        await user.type("80,compute_90")
        user.sees("for 80-real;90-virtual", "✓ trial")


async def test_what_cannot_be_built_says_why(tmp_path):
    async with console(tmp_path) as user:
        await user.press("b")
        user.sees("No target is configured")
    project(tmp_path, build="make", cuda="11.1")
    async with console(tmp_path) as user:
        await user.press("b")
        user.sees("Cannot build", "┃ ✗ nvcc 11.1 was not found")


async def test_an_opened_log_shows_its_cause_and_junk_is_named(tmp_path):
    packed = gzip.compress((LOGS / "needed-second-level.log").read_bytes())
    write(tmp_path, {"ci.log.gz": packed, "junk.log": bytes(range(256))})
    async with console(tmp_path, tmp_path / "ci.log.gz") as user:
        user.sees("ci.log.gz failed", "missing-needed-library", "libnl-3.so.200")
        await user.press("6")
        user.sees("Nothing was checked")
    async with console(tmp_path, tmp_path / "junk.log") as user:
        user.sees("is binary, not a log")


async def test_a_log_with_no_known_failure_is_not_shown_as_a_pass(tmp_path):
    write(tmp_path, {"ci.log": "compiling\ngiving up\n"})
    async with console(tmp_path, tmp_path / "ci.log") as user:
        user.sees("No failure found in ci.log")
        assert "✓" not in user.screen


async def test_a_million_lines_are_read_only_where_they_show(tmp_path):
    write(tmp_path, {"big.log": b"step\n" * 999_999 + b"ld: cannot find -lzstd\n"})
    async with console(tmp_path, tmp_path / "big.log") as user:
        user.sees("1000000 ld: cannot find -lzstd")
        await user.press("g")
        assert user.app.screen.query_one(LogView).scroll_offset.y == 0
