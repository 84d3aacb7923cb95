import pytest

from relcon.units import MIB
from support.console import console
from support.linking import ballast, extension, library, run
from support.repos import write

CONFIG = '[targets.app]\nartifacts = ["app"]\n'


@pytest.fixture
def project(tmp_path):
    rdma = library(tmp_path / "app/librdma.so", library(tmp_path / "lib[bold]verbs.so"))
    extension(tmp_path / "app/_ops.so", rdma, runpath="$ORIGIN")
    return write(tmp_path, {"relcon.toml": CONFIG})


@pytest.mark.parametrize("size", [(80, 24), (200, 60)])
async def test_the_tree_shows_the_gap_and_enter_explains_it(project, size):
    async with console(project, size=size) as user:
        await user.press("4")
        user.sees("✗ _ops.so", "└ librdma.so", "  └ ✗ lib[bold]verbs.so  missing", "2.00 GiB left")

        await user.press("enter")
        user.sees("missing-needed-library", "Bundle it with all dependencies")

        await user.press("escape", "shift+tab", "G", "enter")
        user.sees("_ops.so → librdma.so → lib[bold]verbs.so", "Search path")


async def test_one_key_plans_the_linker_script(tmp_path):
    archs = ballast(tmp_path / "archs.o", {90: 600 * MIB})
    run(tmp_path, "gcc", "-c", "-xc", "-", "-o", "host.o", source="const int n = 1; void f() {}")
    run(tmp_path, "ld.lld", "-shared", "host.o", archs, "-o", "libbig.so")
    files = {
        "relcon.toml": CONFIG.replace('"app"', '"libbig.so"'),
        "CMakeLists.txt": "add_library(big SHARED big.cu)\n",
    }
    async with console(write(tmp_path, files)) as user:
        await user.press("4")
        user.sees("1.41 GiB left", "~2 more archs")

        await user.press("f")
        user.sees("+INSERT AFTER .bss;", "+target_link_options(big PRIVATE")
        assert not (tmp_path / "nv_fatbin.ld").exists()


async def test_the_causes_of_an_opened_log_come_with_their_fixes(tmp_path):
    write(tmp_path, {"ci.log": "/usr/bin/ld: cannot find -lcufft_static_nocallback\n"})
    async with console(tmp_path, tmp_path / "ci.log") as user:
        await user.press("4")
        user.sees("library-not-found", "Fix", "There is no artifact")


async def test_an_unbuilt_target_says_what_to_do(tmp_path):
    async with console(write(tmp_path, {"relcon.toml": CONFIG})) as user:
        await user.press("4")
        user.sees("app matches nothing", "Nothing was checked")
