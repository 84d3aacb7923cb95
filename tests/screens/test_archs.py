from support.console import console
from support.projects import SCRIPT, kernels
from support.repos import commit


async def test_a_toggle_shows_its_consequences_and_writes_nothing(tmp_path):
    root = kernels(tmp_path)
    async with console(root, size=(80, 24)) as user:
        user.sees("[x]  sm_75", "SASS+PTX", "T4", "over 20.0 KiB", "build.sh:1", "linux.g4dn")
        await user.press("space")
        user.sees("[ ]  sm_75", "under 20.0 KiB", "✗ T4, RTX 2080", "runner-gpu-unsupported")
        await user.press("w", "enter", "q")  # Enter is Cancel.
        user.sees("Edits to 1 file are not written")
        await user.press("escape", "space")
        assert "unsaved" not in user.screen
    assert (root / "build.sh").read_text() == SCRIPT


async def test_one_key_applies_the_plan_and_undo_takes_it_back_once_written(tmp_path):
    root = kernels(tmp_path)
    async with console(root) as user:
        await user.press("F", "w", "y")
        assert (root / "build.sh").read_text() == 'export CUDAARCHS="75-real;80-real;86-real;90"\n'
        user.sees("▲ stale")
        await user.press("u", "y")
    assert (root / "build.sh").read_text() == SCRIPT


async def test_no_key_is_lost_however_fast_they_come(tmp_path):
    root = kernels(tmp_path)
    async with console(root) as user:
        user.burst("space", "j", "p", "j", "space", "w")
        await user.settle()
        await user.press("y")
    assert (root / "build.sh").read_text() == 'export CUDAARCHS="80-real;90"\n'


async def test_archs_are_added_and_a_mistake_is_a_notice(tmp_path):
    async with console(kernels(tmp_path)) as user:
        await user.press("a")
        await user.type("[/b]")
        user.sees("'[/b]' is not an arch")
        await user.press("a")
        await user.type("110")
        user.sees("[x]  sm_110", "not built yet", "CUDA 12.8 cannot build sm_110")


async def test_matrix_rows_are_set_copied_and_removed(tmp_path):
    root = kernels(tmp_path)
    async with console(root) as user:
        await user.press("tab", "tab", "s", "j", "j", "j", "enter")
        await user.type("g5")
        user.sees("linux.g5.xlarge", "A10G")
        await user.press("n")
        await user.type("13.0")
        await user.press("g", "d", "w", "y")
    workflow = (root / ".github/workflows/ci.yml").read_text()
    assert ("12.8" in workflow, "13.0" in workflow, workflow.count("g5")) == (False, True, 1)


async def test_with_no_configuration_one_list_is_chosen_and_targets_are_proposed(tmp_path):
    commit(tmp_path, "Start", {"a.sh": "export CUDAARCHS=75\n", "b.sh": "export CUDAARCHS=90\n"})
    async with console(tmp_path) as user:
        user.sees("None yet. Press i", "differ")
        await user.press("tab", "j", "enter")
        user.sees("[x]  sm_90")
        await user.press("i", "y")
    assert "[targets." in (tmp_path / "relcon.toml").read_text()


async def test_an_artifact_alone_is_toggled_and_fitted_with_no_list_to_edit(tmp_path):
    artifact = kernels(tmp_path) / "libkernels.so"
    (tmp_path / "elsewhere").mkdir()
    async with console(tmp_path / "elsewhere", artifact) as user:
        await user.press("1", "space")
        user.sees("✗ T4, RTX 2080", "relcon prune --drop sm_75,compute_75")
        await user.press("F")
        await user.type("20KiB")
        user.sees("[x]  sm_75", "under 20.0 KiB", "--drop compute_75,compute_80,compute_86")
