import threading
from contextlib import nullcontext

import pytest

from relcon.errors import RelconError
from relcon.text import markdown
from relcon_screens.base_app import problem_in
from relcon_screens.content import Markdown, lines
from relcon_screens.keys import Keymap, bindings_of, declared_bindings
from relcon_screens.main_screen import PANES, MainScreen
from support.console import console
from support.fatbins import library, wheel
from support.projects import kernels
from support.repos import commit, write

DOCKERFILE = 'FROM nvidia/cuda:13.0.0-devel-ubuntu24.04\nENV TORCH_CUDA_ARCH_LIST="7.0 8.0"\n'
TITLES = ["Archs", "Build", "Sizes", "Link", "Picks", "Checks"]


async def test_every_pane_opens_on_a_large_terminal(tmp_path):
    async with console(tmp_path, size=(200, 60)) as user:
        for key, name in enumerate(TITLES, 1):
            await user.press(str(key))
            user.sees(f"[{key} {name}]")


async def test_every_pane_opens_with_help_outside_any_repository(tmp_path):
    async with console(tmp_path, size=(80, 24)) as user:
        for key, name in enumerate(TITLES, 1):
            await user.press(str(key))
            user.sees(f"[{key} {name}]", ": Palette", "? Help", "? nothing was checked")
            assert "bug in relcon" not in user.screen
            await user.press("question_mark")
            user.sees(f"━ {name} ━", "/ Filter")
            await user.press("escape")


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ("1 p", "There is no arch to drop or restore"),
        ("1 F", "There is no artifact. Set `artifacts`"),
        ("2 t", "No target is configured"),
        ("3 v", "There is no artifact in view"),
        ("5 C", "There is no row to act on"),
        ("7 c", "There is no verdict"),
    ],
)
async def test_a_key_that_can_do_nothing_says_why(tmp_path, keys, why):
    async with console(tmp_path) as user:
        await user.press(*keys.split())
        [message] = user.app.messages
        assert (message.text[: len(why)], message.tone) == (why, "note")


async def test_a_click_on_a_tab_shows_its_pane(tmp_path):
    async with console(tmp_path) as user:
        await user.pilot.click(offset=(user.screen.splitlines()[1].index("Link"), 1))
        await user.settle()
        user.sees("[4 Link]")


async def test_broken_configuration_is_a_notice_until_it_is_mended(tmp_path):
    write(tmp_path, {"relcon.toml": "[targets.wheel]\nlimt = 1"})
    async with console(tmp_path) as user:
        user.sees("Did you mean 'limit'?", "press r")
        write(tmp_path, {"relcon.toml": "[targets.wheel]"})
        await user.press("r")
        user.sees("[1 Archs]")


async def test_an_artifact_opens_on_its_sizes_and_a_damaged_one_says_why(tmp_path):
    artifact = wheel(tmp_path, {"demo/[/b]\x1bc.so": library("sm_90")})
    async with console(tmp_path, artifact) as user:
        user.sees("[3 Sizes]", "[/b]\ufffdc.so")
        artifact.write_text("<!DOCTYPE html>")
        await user.press("r")
        user.sees("HTML", "✗ cannot check")


async def test_keys_are_remapped_by_id(tmp_path):
    write(tmp_path, {"relcon.toml": '[keys]\n"go.checks" = "c"\n"archs.init" = "I"'})
    async with console(tmp_path) as user:
        await user.press("6")
        user.sees("[1 Archs]", "Press I to propose a relcon.toml", "relcon FILE")
        await user.press("c")
        user.sees("[c Checks]", "c is the key of both go.checks and picks.continue")
        write(tmp_path, {"relcon.toml": '[keys]\n"go.chekcs" = "c"'})
        await user.press("r")
        user.sees("Did you mean 'go.checks'?")


@pytest.mark.parametrize("owner", [MainScreen, *PANES.values()])
def test_no_two_bindings_share_a_key_or_an_id(owner):
    bindings = bindings_of(owner)
    assert len({b.key for b in bindings}) == len({b.id for b in bindings}) == len(bindings)


async def test_the_palette_runs_an_action_of_another_pane(tmp_path):
    async with console(kernels(tmp_path)) as user:
        await user.press("6", "colon")
        await user.press(*"harm")
        await user.press("enter")
        user.sees("[1 Archs]", "1 unsaved edit")


async def test_the_help_is_grouped_and_searched_and_runs_a_key(tmp_path):
    async with console(kernels(tmp_path)) as user:
        await user.press("question_mark")
        assert user.screen.index("Archs     space") < user.screen.index("Move      j ↓")
        await user.press("slash")
        await user.type("least harm")
        assert "Drop or restore" not in user.screen
        await user.press("enter")
        user.sees("1 unsaved edit")


async def test_the_key_bar_follows_the_focused_panel(tmp_path):
    def keys():
        return user.screen.splitlines()[35]

    async with console(kernels(tmp_path)) as user:
        assert "space Toggle" in keys()
        assert "w Write" not in keys()
        await user.press("space", "tab", "tab")
        assert "s Set" in keys()
        assert "w Write" in keys()
        assert "Toggle" not in keys()
        await user.press("5")
        assert "Write" not in keys()


async def test_details_stand_beside_the_lists_if_there_is_room_and_else_below(tmp_path):
    root = kernels(tmp_path)
    async with console(root, size=(160, 45)) as user:
        await user.press("space")
        assert "Details" in user.screen.splitlines()[2]
        user.sees("Unsaved edits", '1 +export CUDAARCHS="80;86;90"')
        await user.press("tab", "tab")
        user.sees("runner: linux.g4dn.xlarge", "ci.yml:6")
    async with console(root, size=(80, 24)) as user:
        await user.press("enter")
        assert "Details" in user.screen.splitlines()[2]
        await user.press("escape")
        user.sees("▸ [x]  sm_75")


async def test_one_key_fixes_every_finding_of_a_rule(tmp_path):
    files = {f"{name}/Dockerfile": DOCKERFILE for name in "abc"}
    commit(tmp_path, "Start", files)
    async with console(tmp_path) as user:
        await user.press("6")
        user.sees("A Fix all")
        await user.press("A")
        user.sees("a/Dockerfile  +1 -1", "c/Dockerfile  +1 -1")
        await user.press("y")
        assert "arch-unsupported" not in user.screen
    assert not any("7.0" in (tmp_path / name).read_text() for name in files)


def test_advice_about_a_flag_is_left_out_but_a_whole_command_is_kept():
    advice = "Pass --update to replace it. Or run `git fetch --unshallow`."
    said = problem_in(RelconError("it is pushed", advice))
    assert said == "it is pushed. Or run `git fetch --unshallow`."


async def test_a_finding_is_copied_whole_and_the_commands_are_shown(tmp_path):
    async with console(kernels(tmp_path), size=(80, 24)) as user:
        await user.press("6", "y", "f", "y", "at")
        assert user.app.clipboard.startswith("error size-over-limit libkernels.so: ")
        assert "\nFix: Drop compute_75" in user.app.clipboard
        user.sees("Commands", "build.sh: Drop compute_75")
        assert "git " not in user.screen


async def test_quitting_does_not_wait_for_a_job_that_never_answers(tmp_path, monkeypatch):
    monkeypatch.setattr("relcon_screens.jobs._SECONDS_TO_STOP", 0)
    started, never = threading.Event(), threading.Event()
    async with console(tmp_path) as user:
        user.app.run_worker(user.app.jobs.run("Ask", lambda: (started.set(), never.wait())))
        await user.pilot.press("q")
    assert (started.is_set(), user.app.return_code) == (True, 0)
    never.set()


def test_a_clash_is_named_only_where_both_keys_would_be_live():
    assert sorted(Keymap({"app.build": "v"}).clashes()) == [
        "v is the key of both app.build and picks.view",
        "v is the key of both app.build and sizes.group",
    ]
    assert not list(Keymap({"archs.fit": "v", "app.zoom": "T", "app.target": "z"}).clashes())
    everywhere = " ".join(Keymap(dict.fromkeys(declared_bindings(), "f1")).clashes())
    assert set(everywhere.split()) >= set(declared_bindings())


def test_a_pull_requests_body_is_rendered_and_stays_text():
    title = "[b]Fix[/b] <i> *gemm* \x1b"
    shown = lines(Markdown(f"- **Lose:** {markdown(title)} &#x202e;").rows(70)).plain
    assert shown == " • Lose: [b]Fix[/b] <i> *gemm* \ufffd \ufffd"


async def test_a_promise_that_cannot_be_checked_is_not_shown_as_a_pass(relcon, tmp_path):
    files = {"relcon.toml": '[targets.lib]\nsites = ["b.sh"]\ngpus = ["H100"]'}
    commit(tmp_path, "Start", files | {"b.sh": 'export CUDAARCHS="$(detect)"\n'})
    assert relcon("check").status == 2
    async with console(tmp_path) as user:
        await user.press("6")
        user.sees("✗ incomplete", "could not check")
        assert "passe" not in user.screen  # Neither "passes" nor "passed".


async def test_e_opens_the_editor_at_a_list_a_row_or_a_finding(tmp_path, monkeypatch):
    monkeypatch.setenv("VISUAL", f"""sh -c 'echo "$1 ${{2##*/}}" >> {tmp_path}/opened' editor""")
    async with console(kernels(tmp_path)) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)  # There is no terminal to hand over.
        await user.press("space", "tab", "e", "tab", "e", "tab", "e")
    opened = (tmp_path / "opened").read_text().splitlines()
    assert opened == ["+1 build.sh", "+6 ci.yml", "+1 build.sh"]


async def test_another_target_is_chosen_unless_the_user_backs_out(tmp_path):
    config = '[targets.old]\narchs = "75"\n[targets.new]\narchs = "90"\n'
    async with console(write(tmp_path, {"relcon.toml": config})) as user:
        await user.press("T", "j", "escape")
        user.sees("[x]  sm_75")
        await user.press("T", "j", "enter")
        user.sees("[x]  sm_90")
