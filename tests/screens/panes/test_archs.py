from relcon.artifacts.inspection import inspect
from relcon.gpu.arch import spell
from support.console import console
from support.fatbins import library, wheel
from support.projects import SCRIPT, kernels
from support.repos import commit, write


async def test_a_toggle_shows_its_consequences_and_writes_nothing(tmp_path):
    root = kernels(tmp_path)
    async with console(root, size=(80, 24)) as user:
        user.sees("[x]  sm_75", "SASS+PTX", "T4", "over 20.0 KiB", "build.sh:1", "linux.g4dn")
        await user.press("space")
        user.sees("[ ]  sm_75", "under 20.0 KiB", "✗ T4, RTX 2080", "runner-gpu-unsupported")
        await user.press("w", "enter", "q")  # Enter is Cancel.
        user.sees("Edits to 1 file are not written")
        await user.press("escape", "ctrl+c")
        user.sees("Edits to 1 file are not written")
        await user.press("escape", "ctrl+q", "ctrl+q")
        user.sees("Edits to 1 file are not written")
        await user.press("escape", "space")
        assert "unsaved" not in user.screen
    assert (root / "build.sh").read_text() == SCRIPT


async def test_each_gpu_has_the_oldest_driver_that_the_gpus_command_gives(relcon, tmp_path):
    root = kernels(tmp_path)
    [h100] = relcon.json("gpus", root / "libkernels.so", "--gpu", "H100", "--cuda", "12.8")["gpus"]
    async with console(root, size=(160, 45)) as user:
        await user.press("G")
        user.sees(f"H100  driver {h100['min_driver']}", f"{h100['min_driver'][:3]}     H100, H200")


async def test_one_key_applies_the_plan_and_undo_takes_it_back_once_written(tmp_path):
    root = kernels(tmp_path)
    async with console(root) as user:
        await user.press("F", "6", "f")
        user.sees("This fix is already staged. Press w")
        assert "f Fix" not in user.screen
        await user.press("w", "y", "f")
        user.sees("This fix is already written. Press b")
        await user.press("1", "P")
        user.sees("there is no remote named origin")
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


async def test_an_edit_made_during_the_review_is_not_lost(tmp_path):
    root = kernels(tmp_path)
    async with console(root) as user:
        await user.press("space", "j")
        user.burst("w", "space")
        await user.settle()
        user.sees("The edits have changed", "2 unsaved edits")
        await user.press("w", "y")
    assert (root / "build.sh").read_text() == 'export CUDAARCHS="86;90"\n'


async def test_archs_are_added_and_a_mistake_is_a_notice(tmp_path):
    async with console(kernels(tmp_path)) as user:
        await user.press("a")
        await user.type("[/b]")
        user.sees("'[/b]' is not an arch")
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
        user.sees("a.sh:1", "[x]  sm_75")
        await user.press("escape")
        user.sees("Press i to propose", "differ")
        await user.press("tab", "j", "enter")
        user.sees("[x]  sm_90")
        await user.press("i", "y")
    assert "[targets." in (tmp_path / "relcon.toml").read_text()


async def test_a_matrix_row_leads_to_the_list_that_it_builds(tmp_path):
    job = "  {0}:\n    container: nvidia/cuda:{1}-devel\n    steps:\n      - run: sh {0}.sh\n"
    jobs = job.format("old", "12.6.0") + job.format("new", "12.8.0")
    files = {
        ".github/workflows/ci.yml": f"jobs:\n{jobs}",
        "old.sh": "export CUDAARCHS=75\n",
        "new.sh": "export CUDAARCHS=90\n",
    }
    commit(tmp_path, "Start", files)
    async with console(tmp_path) as user:
        user.sees("[x]  sm_90", "CUDA 12.8")
        await user.press("escape", "space")
        user.sees("Tab to a matrix row", "There is no arch to drop")
        await user.press("tab", "tab", "enter")
        user.sees("[x]  sm_75", "CUDA 12.6")


async def test_an_edit_that_brings_an_error_is_not_written_as_a_pass(relcon, tmp_path):
    root = kernels(tmp_path)
    assert "and errors remain" in relcon("-C", root, "arch", "remove", "75", "--dry-run").out
    async with console(root, size=(80, 24)) as user:
        await user.press("space", "3", "w")
        user.sees("✗ runner-gpu-unsupported: Runner linux.g4dn.xlarge", "workflows/ci.yml:7)")
        await user.press("y")
        user.sees("▲ Written: Drop sm_75", "and errors remain")


async def test_a_long_path_keeps_its_file_and_line(tmp_path):
    root = kernels(tmp_path)
    write(root, {f"{'benchmarks/' * 8}env.sh": 'export CUDAARCHS="80;90"\n'})
    async with console(root, size=(80, 24)) as user:
        user.sees("/env.sh:1")


async def test_an_artifact_alone_is_toggled_and_fitted_with_no_list_to_edit(tmp_path):
    artifact = kernels(tmp_path) / "libkernels.so"
    write(tmp_path / "elsewhere", {"unrelated.sh": "export CUDAARCHS=89\n"})
    async with console(tmp_path / "elsewhere", artifact) as user:
        await user.press("1", "space")
        user.sees("✗ T4, RTX 2080", "copy without sm_75, compute_75")
        assert "unrelated.sh" not in user.screen
        assert "Matrix" not in user.screen
        await user.press("a")
        user.sees("An arch can be added only to a list")
        await user.press("F")
        await user.type("20 kittens")
        assert user.app.focused.value == "20 kittens"  # The prompt stays, to be corrected.
        await user.type("20KiB")
        user.sees("[x]  sm_75", "under 20.0 KiB", "without compute_75, compute_80, compute_86")
        await user.press("w", "enter", "y")
    smaller = inspect(tmp_path / "elsewhere/smaller/libkernels.so")
    assert spell(smaller.archs) == "sm_75,sm_80,sm_86,sm_90,compute_90"


TWO_TOOLKITS = "".join(f'[targets.cu12{n}]\ncuda = "12.{n}"\nsites = ["b.sh"]\n' for n in (6, 8))


async def test_a_toggle_splits_a_shared_branch_and_a_second_takes_that_back(tmp_path):
    script = 'case $CUDA_VERSION in\n  12.*) export CUDAARCHS="90;75" ;;\nesac\n'
    commit(tmp_path, "Start", {"b.sh": script, "relcon.toml": TWO_TOOLKITS})
    async with console(tmp_path) as user:
        await user.press("space")
        user.sees("[ ]  sm_75", "1 unsaved edit", "b.sh  +2 -1")
        await user.press("space")
        user.sees("[x]  sm_75")
        assert "unsaved" not in user.screen


async def test_a_shared_list_is_changed_for_all_once_the_user_agrees(tmp_path):
    commit(tmp_path, "Start", {"b.sh": 'export CUDAARCHS="75;90"', "relcon.toml": TWO_TOOLKITS})
    async with console(tmp_path) as user:
        await user.press("space")
        user.sees("Change the whole branch?", "CUDA 12.8 would change too")
        await user.press("y")
        user.sees("[ ]  sm_75", "gpu-lost")


async def test_a_toggle_names_the_gpus_that_prune_names(relcon, tmp_path):
    # As in PyTorch's wheel, a few containers have sm_90a, which serves an H100 in those alone.
    containers = [*["sm_80,sm_90,sm_100"] * 9, "sm_80,sm_90,sm_90a,sm_100"]
    artifact = wheel(tmp_path, {"torch/lib/libtorch_cuda.so": library(*containers)}, name="torch")
    pruned = relcon.json("prune", artifact, "--drop", "90", "-o", "out.whl", "--dry-run")
    assert pruned["gpus_lost"] == ["H100", "H200"]
    async with console(tmp_path, artifact) as user:
        await user.press("1", "j", "p")
        user.sees("The artifact holds no PTX for sm_90")
        await user.press("space")
        user.sees("[ ]  sm_90 ", "[x]  sm_90a", "✗ H100, H200")
