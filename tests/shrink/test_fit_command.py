"""`relcon fit` and the size rules, on wheels and in a worktree."""

import zipfile
from pathlib import Path

import pytest

from relcon.checks.runner import CheckRequest, check
from relcon.project import Project
from relcon.release.model import Release
from support.cli import only
from support.fatbins import (
    compiled,
    container,
    cubin,
    elf,
    entry,
    library,
    noise,
    tarred,
    wheel,
    zipped,
)
from support.repos import commit

ALL = "sm_75,compute_75,sm_80,compute_80,sm_86,sm_90,compute_90"
KERNELS = """
template <int N> __global__ void poly(float* x) {
  float v = x[threadIdx.x];
#pragma unroll
  for (int i = 0; i < 20 + N; ++i) v = sinf(v) * (i + N) + x[i * N];
  x[threadIdx.x] = v;
}
void* kernels[] = {(void*)poly<1>, (void*)poly<7>};
"""


def heavy(codes, size=20_000):
    """A library in which each code is about `size` packed bytes."""
    return library(container(*(entry(code, size) for code in codes.split(","))))


@pytest.fixture
def built(tmp_path):
    return wheel(tmp_path / "dist", {"demo/libdemo.so": heavy(ALL)})


def in_worktree(root, name, text, limit=110_000):
    config = f'[targets.wheel]\nartifacts = ["dist/*.whl"]\nlimit = {limit}\n'
    commit(root, "Start", {name: text, "relcon.toml": config})


def test_a_small_wheel_is_predicted_as_nvcc_rebuilds_it(relcon, tmp_path):
    def build(codes):
        content = compiled(codes, source=KERNELS).read_bytes()
        return wheel(tmp_path / codes, {"demo/libdemo.so": content})

    before, after = build("sm_75,sm_80,compute_80"), build("sm_80,compute_80")

    [plan] = relcon.json("fit", before, "--drop", "7.5")["plans"]

    old, new = before.stat().st_size, after.stat().st_size
    assert (plan["drop"], plan["estimate"]) == (["sm_75"], True)
    assert plan["size"] == pytest.approx(new, rel=0.01)
    assert old - plan["size"] == pytest.approx(old - new, rel=0.03)


def look_alikes(codes, count):
    """Cubins that differ little from one arch to the next, as 8.x cubins do."""

    def alike(code, unit):
        return entry(code, noise(9000, unit) + noise(1000, f"{code}{unit}"))

    units = ([alike(code, unit) for code in codes.split(",")] for unit in range(count))
    return library(*(container(*entries) for entries in units))


@pytest.mark.parametrize(("count", "flags"), [(5, []), (5, ["--exact"]), (200, [])])
@pytest.mark.parametrize("pack", [zipped, lambda members: tarred(members, "gz")], ids=["zip", "gz"])
def test_the_first_of_several_look_alikes_is_not_credited_with_them_all(relcon, pack, count, flags):
    Path("a").write_bytes(before := pack({"liba.so": look_alikes("sm_80,sm_86,sm_89", count)}))
    after = pack({"liba.so": look_alikes("sm_86,sm_89", count)})

    [plan] = relcon.json("fit", "a", "--drop", "80", *flags)["plans"]

    assert len(before) - plan["size"] == pytest.approx(len(before) - len(after), rel=0.03)
    assert plan["estimate"] == (not flags)


@pytest.mark.parametrize(
    ("name", "content"),
    [("liba.so", heavy(ALL)), ("a.zip", zipped({"liba.so": heavy(ALL)}, zipfile.ZIP_STORED))],
    ids=["bare", "stored"],
)
def test_what_is_not_packed_shrinks_by_raw_bytes(relcon, name, content):
    Path(name).write_bytes(content)

    assert relcon.json("fit", name, "--drop", "sm_86")["plans"][0]["size"] == len(content) - 20_064


def test_a_format_with_no_packed_figure_says_so(relcon):
    Path("a.tar.xz").write_bytes(tarred({"liba.so": heavy(ALL)}, "xz"))

    result = relcon.json("fit", "a.tar.xz", "--drop", "sm_86")
    solved = relcon("fit", "a.tar.xz", "--limit", "100kB")

    assert (result["plans"][0]["size"], result["plans"][0]["raw_saving"]) == (None, 20_064)
    assert "gives no packed size" in result["notes"][0]
    assert solved.status == 1
    assert "39.2 KiB less before packing" in solved.out


def test_without_a_worktree_the_list_is_spelled_for_cmake_and_torch(relcon, built):
    best = relcon.json("fit", built, "--limit", "110kB")["plans"][0]

    assert best["drop"] == ["compute_75", "compute_80"]
    assert best["lists"] == [
        'CMAKE_CUDA_ARCHITECTURES="75-real;80-real;86-real;90"',
        'TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6;9.0+PTX"',
    ]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "CMakeLists.txt",
            "set(CMAKE_CUDA_ARCHITECTURES 75 80 86-real 90)\n",
            "set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 90)\n",
        ),
        (
            "build.sh",
            'export TORCH_CUDA_ARCH_LIST="7.5+PTX 8.0+PTX 8.6 9.0+PTX"\n',
            'export TORCH_CUDA_ARCH_LIST="7.5 8.0 8.6 9.0+PTX"\n',
        ),
    ],
    ids=["cmake", "torch"],
)
def test_in_a_worktree_the_plan_is_an_edit(relcon, built, tmp_path, name, before, after):
    in_worktree(tmp_path, name, before)

    [edit] = relcon.json("fit", built)["plans"][0]["edits"]
    request = CheckRequest(select=["size-over-limit", "redundant-ptx"])
    over, redundant = check(Release.of(Project.open(tmp_path)), request).findings

    assert edit["diff"].endswith(f"-{before}+{after}")
    assert (tmp_path / name).read_text() == before
    assert over.remedy().diff == redundant.remedy().diff == edit["diff"]


def test_an_edit_keeps_no_ptx_that_its_plan_has_no_room_for(relcon, tmp_path):
    built = wheel(tmp_path / "dist", {"demo/libdemo.so": heavy("sm_80,sm_90,compute_90")})
    in_worktree(tmp_path, "build.sh", 'export TORCH_CUDA_ARCH_LIST="8.0;9.0+PTX"\n', limit=30_000)

    [plan] = relcon.json("fit", built, "--gpu", "A100")["plans"]

    assert plan["edits"][0]["diff"].endswith('+export TORCH_CUDA_ARCH_LIST="8.0"\n')


def test_an_artifact_older_than_its_list_needs_only_a_rebuild(relcon, built, tmp_path):
    in_worktree(tmp_path, "build.sh", 'export TORCH_CUDA_ARCH_LIST="7.5;8.0;8.6;9.0+PTX"\n')

    best = relcon.json("fit", built)["plans"][0]

    assert (best["drop"], best["edits"]) == (["compute_75", "compute_80"], [])
    assert "it has no compute_75, compute_80: rebuild" in best["lists"][0]


def test_the_list_of_an_unrelated_repository_is_left_out(relcon, built, tmp_path):
    commit(tmp_path, "Start", {"CMakeLists.txt": "set(CMAKE_CUDA_ARCHITECTURES 60 75)\n"})

    assert relcon.json("fit", built, "--limit", "110kB")["plans"][0]["edits"] == []


def test_when_nothing_fits_the_answer_is_bad_and_says_how_far_off(relcon, built):
    result = relcon("fit", built, "--limit", "10KiB", "--gpu", "T4")

    assert result.status == 1
    assert "No plan fits" in result.out
    assert "KiB over\n" in result.out
    assert "What holds the rest" in result.out


def test_a_drop_fails_if_it_loses_a_promised_gpu_or_does_not_fit(relcon, built):
    assert relcon("fit", built, "--drop", "75").status == 0
    assert relcon("fit", built, "--drop", "75", "--limit", "50kB").status == 1
    assert "loses T4, which was promised" in relcon("fit", built, "--drop=75", "--gpu=t4").out
    assert "holds none of sm_50, compute_50" in relcon.refuses("fit", built, "--drop", "50")
    assert "unknown GPU 'H1OO'" in relcon.refuses("fit", built, "--gpu", "H1OO")


def test_bundled_code_and_bare_cubins_are_named_but_not_counted(relcon, tmp_path):
    own = elf({".nv_fatbin": container("sm_75,sm_80"), ".data": cubin(75)})
    built = wheel(tmp_path, {"demo/libdemo.so": own, "demo/libcudnn.so.9": heavy("sm_75")})

    result = relcon.json("fit", built, "--drop", "75")

    assert result["plans"][0]["raw_saving"] == 264
    assert "of raw code for these archs is not counted" in result["notes"][0]


def test_levers_are_offered_only_where_they_apply(relcon, tmp_path):
    debug = container(entry("sm_80", 30_000, flags=0x2), entry("sm_90", 10_000))
    content = elf({".nv_fatbin": debug, ".debug_info": noise(20_000)})
    Path("fat.zip").write_bytes(zipped({"liba.so": content, "liba.so.1": content}, 0))
    lean = library(container(entry("sm_90", 30_000, flags=0x8000, expanded=90_000)))
    Path("liblean.so").write_bytes(lean)

    levers = relcon.json("fit", "fat.zip")["levers"]

    assert {lever["what"]: lever["bytes"] for lever in levers} == {
        "uncompressed cubins": 2 * 40_128,
        "1 duplicate of liba.so": len(content),
        "device code with line info or debug info": 2 * 30_064,
        "debug sections and symbol tables": 2 * 20_000,
    }
    nothing_to_do = relcon.json("fit", "liblean.so")
    assert (nothing_to_do["levers"], nothing_to_do["plans"][0]["drop"]) == ([], [])


def test_over_the_limit_shows_where_the_bytes_are_and_the_best_plan(relcon, built):
    size, rule = built.stat().st_size, "--select=size-over-limit"

    [finding] = relcon.json("check", built, rule, "--limit", "110kB", status=1)["findings"]

    assert finding["message"].endswith("over the limit of 107.4 KiB")
    assert finding["fix"].startswith("Drop compute_75, compute_80: ~")
    assert sum("14%" in line for line in finding["evidence"]) == 7
    assert relcon.json("check", built, rule, "--limit", size)["findings"] == []
    assert relcon("check", built, rule, "--limit", size - 1).status == 1


def test_with_no_limit_an_index_default_is_only_a_note(relcon, built):
    Path("relcon.toml").write_text('[facts.indexes.PyPI]\nlimit = "100kB"\n')

    result = relcon.json("check", built, *only("size-over-limit"), "--strict")

    assert [finding["severity"] for finding in result["findings"]] == ["note"]
    assert result["skipped"][0]["why"].startswith("no limit is set")


@pytest.mark.parametrize(
    ("containers", "idle"),
    [
        ([ALL], "compute_75, compute_80"),
        (["sm_90a,compute_90a"], "compute_90a"),
        (["sm_80,compute_80,sm_120,compute_120"], None),
        ([ALL.replace("compute_75,", ""), "sm_80,compute_80"], None),
    ],
)
def test_ptx_is_redundant_only_if_no_gpu_is_given_it(relcon, containers, idle):
    Path("liba.so").write_bytes(library(*containers))

    findings = relcon.json("check", "liba.so", "--select=redundant-ptx")["findings"]

    expected = [("warning", f"it ships PTX that serves no GPU: {idle}")] if idle else []
    assert [(finding["severity"], finding["message"]) for finding in findings] == expected


def test_a_static_library_with_other_archs_is_no_saving(relcon, tmp_path):
    vendor = container(*(entry(code, 50_000) for code in ("sm_70", "sm_75", "sm_80")))
    built = wheel(tmp_path / "dist", {"demo/libdemo.so": library("sm_75,sm_80", vendor, vendor)})
    in_worktree(tmp_path, "build.sh", 'export CUDAARCHS="75-real;80-real"\n', limit=250_000)

    result = relcon.json("fit", built, status=1)

    assert (result["plans"], result["closest"]["raw_saving"]) == ([], 264)
    assert result["remainder"][0]["what"] == "code bundled in demo/libdemo.so"


@pytest.mark.parametrize("sources", [1, 2])
def test_a_static_library_with_the_same_archs_may_defeat_a_rebuild(relcon, sources):
    Path("liba.so").write_bytes(library(*["sm_75,sm_80"] * sources))

    notes = relcon.json("fit", "liba.so", "--drop", "75")["notes"]

    assert any(note.startswith("A rebuild may not fit") for note in notes) == (sources > 1)


def test_from_a_monorepos_root_it_takes_the_limit_of_the_artifacts_project(relcon, tmp_path):
    config = '[targets.small]\nartifacts = ["dist/*.whl"]\nlimit = 100000'
    commit(tmp_path, "Start", {"small/relcon.toml": config})
    built = wheel(tmp_path / "small/dist", {"demo/libdemo.so": library("sm_80")})

    assert relcon.json("fit", built)["limit"] == 100_000
