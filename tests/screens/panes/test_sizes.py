import re

import pytest

from support.console import console
from support.fatbins import container, cubin, entry, library, noise, tarred, text, wheel

ROW = re.compile(r"^[┃│].*\d% .{8}  (\S+)", re.MULTILINE)


def kernels(number, **sizes):
    sections = {f".text.{name}": noise(size, f"{name}{number}") for name, size in sizes.items()}
    return entry(f"sm_{number}", cubin(number, sections))


def build(folder, version="1.1", reduce=9000):
    code = container(kernels(90, scale=3000), kernels(100, scale=5000, reduce=reduce))
    members = {"demo/libdemo.so": library(code), "demo/[b]blank.txt": b" " * 50_000}
    return wheel(folder, members, version=version)


@pytest.fixture
def project(tmp_path):
    build(tmp_path / "dist")
    build(tmp_path / "last", "1.0", reduce=1000)
    (tmp_path / "relcon.toml").write_text(
        '[targets.wheel]\nartifacts = ["dist/*.whl"]\nlimit = "16KiB"\nbaseline = "last/*.whl"\n'
    )
    return tmp_path


def rows(user):
    return ROW.findall(user.screen)


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
async def test_drill_from_a_file_to_its_kernels_and_back(project, size):
    async with console(project, size=size) as user:
        await user.press("3")
        user.sees("KiB over 16.0 KiB", "demo/[b]blank.txt")

        await user.press("enter", "enter")
        assert rows(user)[:2] == ["sm_100", "sm_90"]

        await user.press("j", "enter")
        user.sees("libdemo.so ▸ .nv_fatbin ▸ sm_90", "3,000 bytes")
        assert rows(user)[0] == "scale"

        await user.press("escape")
        assert user.app.focused.current.name == "sm_90"
        await user.press("escape", "escape")
        assert rows(user)[0] == "demo/libdemo.so"


async def test_files_that_end_alike_are_told_apart_in_a_narrow_terminal(tmp_path):
    names = [f"demo/{name}.cpython-312-x86_64-linux-gnu.so" for name in ("ffi_sort", "ffi_tree")]
    built = wheel(tmp_path, dict.fromkeys(names, library("sm_90")))
    async with console(tmp_path, built, size=(80, 24)) as user:
        assert sorted(name[:8] for name in rows(user)[:2]) == ["ffi_sort", "ffi_tree"]


async def test_group_sort_and_filter(project):
    async with console(project) as user:
        await user.press("3", "s")
        assert rows(user)[0] == "demo/[b]blank.txt"

        await user.press("v", "s", "slash")
        await user.type("sm_")
        assert rows(user) == ["sm_90", "sm_100"]

        await user.press("v", "v", "s")
        user.sees("By kernel")
        assert rows(user)[:2] == ["reduce", "scale"]


async def test_compare_with_the_baseline_and_survive_a_mistyped_one(project):
    async with console(project) as user:
        await user.press("3", "d")
        await user.type("nowhere.whl")
        user.sees("the baseline nowhere.whl matches nothing", "demo/libdemo.so")

        await user.press("d", "enter")
        user.sees("since demo-1.0-py3-none-linux_x86_64.whl", "change ▾")

        await user.press("enter", "enter", "enter")
        user.sees("reduce", "9,000 bytes", "1,000 bytes in the baseline")

        await user.press("d")
        assert "since" not in user.screen


async def test_with_nothing_built_it_says_what_to_do(project):
    for built in (project / "dist").iterdir():
        built.unlink()

    async with console(project) as user:
        await user.press("3", "v", "s", "d", "a", "enter", "escape")
        user.sees("dist/*.whl matches nothing", "There is no row to act on")
        assert "W Shrink" not in user.screen


def shrinkable(folder):
    codes = [entry(code, text(200_000, code)) for code in ("sm_80", "compute_80", "compute_90")]
    return wheel(folder, {"demo/libdemo.so": library(container(*codes, "sm_90"))})


def result(user):
    return float(re.search(r"Shrink to ~([\d.]+) KiB", user.screen)[1]) * 1024


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_a_wheel_opened_alone_is_shrunk_by_the_chosen_steps(tmp_path, size):
    built = shrinkable(tmp_path)

    async with console(tmp_path, built, size=size) as user:
        user.sees("[x] idle-ptx")
        usual = result(user)
        user.burst("space", "space")
        await user.settle()
        user.sees("[ ] idle-ptx")
        assert result(user) > 1.4 * usual

        await user.press("space")
        await user.go_to("zstd-newer-driver")
        await user.press("space")
        user.sees("[x] zstd-newer-driver", "driver 550")
        predicted = result(user)
        await user.press("W", "enter")
        user.sees("Wrote ")
        await user.press("W", "enter")
        user.sees("That file exists")

    assert predicted < usual / 2
    assert (tmp_path / "smaller" / built.name).stat().st_size == pytest.approx(predicted, rel=0.03)


async def test_the_steps_keep_the_promises_and_a_cut_is_confirmed(tmp_path):
    built = shrinkable(tmp_path / "dist")
    (tmp_path / "relcon.toml").write_text(
        '[targets.wheel]\nartifacts = ["dist/*.whl"]\nlimit = "150KiB"\ndriver = "525"\n'
    )

    async with console(tmp_path) as user:
        await user.press("3", "space")
        user.sees("KiB: ✗")
        await user.go_to("zstd-newer-driver")
        await user.press("space")
        user.sees("driver 525 was promised", "[ ] zstd-newer-driver")

        await user.go_to("drop")
        await user.press("space", "W", "enter")
        user.sees("gets no sm_80, compute_90: JIT on A100")
        await user.press("y")
        user.sees("KiB: ✓")

    assert (tmp_path / "smaller" / built.name).stat().st_size < 150 * 1024


async def test_what_cannot_be_shrunk_says_why(tmp_path):
    (packed := tmp_path / "a.tar.gz").write_bytes(tarred({"liba.so": library("sm_80")}, "gz"))

    async with console(tmp_path, packed) as user:
        await user.press("W")
        user.sees("is a tar.gz")


async def test_the_flag_for_a_rebuild_is_one_key_away(project):
    (lists := project / "CMakeLists.txt").write_text("project(demo CUDA)\n")

    async with console(project) as user:
        await user.press("3", "e", "y", "e")
        user.sees("The build has --compress-mode=size already")

    assert "--compress-mode=size" in lists.read_text()
