"""A GPU is lost when the code that it would fall back on lacks a kernel or has a stub."""

from pathlib import Path

import pytest

from relcon.artifacts.inspection import inspect
from support.cli import only
from support.fatbins import compiled, container, cubin, entry, library, noise, ptx, sass, wheel

GUARDED = """
#include <cassert>
#include <cstdio>
#if __CUDA_ARCH__ >= 860 || !defined(__CUDA_ARCH__)
#define OTHERWISE(stub) p[threadIdx.x] = 7;
extern "C" __global__ void absent(int* p) { *p = 7; }
#else
#define OTHERWISE(stub) stub
#endif
__device__ __noinline__ void helper(int* p) { OTHERWISE(__trap();) }
__device__ __noinline__ void sound_helper(int* p) { *p = 7; }
extern "C" {
__global__ void returns(int* p) { OTHERWISE() }
__global__ void traps(int* p) { OTHERWISE(__trap();) }
__global__ void prints(int* p) { OTHERWISE(if (!threadIdx.x) printf("needs %d", 86);) }
__global__ void prints_and_traps(int* p) { OTHERWISE(printf("%d", threadIdx.x); __trap();) }
__global__ void asserts(int* p) { OTHERWISE(assert(false);) }
__global__ void traps_late(int* p) { if (threadIdx.x) return; OTHERWISE(__trap();) *p = 1; }
__global__ void asserts_early(int* p, int n) { OTHERWISE(assert(false);) while (n--) p[n] += n; }
__global__ void calls_a_stub(int* p) { helper(p); }

__global__ void sound_store(int* p) { *p = 7; }
__global__ void sound_pointer(int** p) { **p = 7; }
__global__ void sound_atomic(float* p) { atomicAdd(p, 1); }
__global__ void sound_swap(int* p) { atomicCAS(p, 1, 2); }
__global__ void sound_call(int* p) { sound_helper(p); }
__global__ void sound_check(int* p, int n) { assert(n > 0); if (n > 9) __trap(); *p = n; }
__global__ void always_empty() {}
}
"""
STUBS = {
    *("absent", "returns", "traps", "prints", "prints_and_traps", "asserts"),
    *("traps_late", "asserts_early", "calls_a_stub"),
}
HOPPER = ["H100", "H200"]


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)], ids=["whole-program", "rdc"])
def test_every_kind_of_stub_that_nvcc_makes_is_found_and_no_sound_kernel(flags):
    codes = "sm_80,compute_80,sm_86,compute_86,sm_120"
    path = compiled(codes, "-fatbin", *flags, source=GUARDED, output="guarded.fatbin")

    [file] = inspect(path, stubs=True).files

    lacking = {frozenset(map(str, g.lacking)): set(g.names) for g in file.kernel_groups}
    assert lacking.pop(frozenset(["sm_80", "compute_80"])) == STUBS
    assert lacking.pop(frozenset(codes.split(","))) == {"always_empty"}
    assert all(name.startswith("sound_") for name in lacking.pop(frozenset()))
    assert not lacking


def test_a_pascal_stub_is_found(tmp_path):
    exit_, store = (0xE30000000007000F).to_bytes(8, "little"), (0xEEDC << 48).to_bytes(8, "little")
    codes = [cubin(n, {".text.k": code * 8}, abi=7) for n, code in ((60, exit_), (61, store))]
    (tmp_path / "a.fatbin").write_bytes(container(*map(entry, ("sm_60", "sm_61"), codes)))

    [group] = inspect(tmp_path / "a.fatbin", stubs=True).files[0].kernel_groups

    assert [*map(str, group.lacking)] == ["sm_60"]


def hopper_library(fallback, *, hopper="sm_90"):
    """`fallback` maps each kernel of the older code to whether it works there."""
    new = [entry(hopper, sass(90, fast=True, plain=True) + noise(20_000))] if hopper else []
    old = [entry("sm_80", sass(80, **fallback)), entry("compute_80", ptx(**fallback))]
    return library(container(*old, *new))


SOUND, STUB, ABSENT = {"fast": True, "plain": True}, {"fast": False, "plain": True}, {"plain": True}


@pytest.mark.parametrize(
    ("fallback", "lost", "jit"), [(SOUND, [], HOPPER), (STUB, HOPPER, []), (ABSENT, HOPPER, [])]
)
def test_fit_prune_and_diff_agree_on_who_is_lost(relcon, fallback, lost, jit):
    built = wheel(Path("dist"), {"demo/liba.so": hopper_library(fallback)})
    rebuilt = wheel(Path("next"), {"demo/liba.so": hopper_library(fallback, hopper=None)})

    [plan] = relcon.json("fit", built, "--drop", "sm_90")["plans"]
    pruned = relcon.json("prune", built, "--drop", "sm_90", "-o", "out/")
    diffs = [relcon.json("diff", built, new) for new in (pruned["output"], rebuilt)]

    for result in (plan, pruned, *diffs):
        assert (result["gpus_lost"], result["gpus_to_jit"]) == (lost, jit)


@pytest.mark.parametrize(("fallback", "offered"), [(SOUND, True), (STUB, False)])
def test_a_promised_gpu_is_never_moved_to_a_stub(relcon, fallback, offered):
    built = wheel(Path("dist"), {"demo/liba.so": hopper_library(fallback)})
    flags = built, "--limit", "10kB", "--gpu", "H100"

    plans = relcon.json("fit", *flags, status=0 if offered else 1)["plans"]
    [over] = relcon.json("check", *flags, *only("size-over-limit"), status=1)["findings"]

    assert any("sm_90" in plan["drop"] for plan in plans) == offered
    assert over["fix"].startswith("Drop sm_90") == offered


def test_older_sass_with_a_stub_shadows_sound_ptx(relcon):
    codes = entry("sm_86", sass(86, fp8=False)), entry("sm_89", sass(89, fp8=True))
    Path("liba.so").write_bytes(library(container(*codes, entry("compute_89", ptx(fp8=True)))))

    result = relcon("fit", "liba.so", "--drop", "sm_89", "--gpu", "L4")
    [plan] = relcon.json("fit", "liba.so", "--drop", "sm_86,sm_89")["plans"]

    assert result.status == 1
    assert "1 kernel is missing or empty, such as fp8" in result.out
    assert "L4" in plan["gpus_to_jit"]


def test_a_kernel_that_never_worked_on_a_gpu_is_no_loss_to_it(relcon):
    codes = [entry(f"sm_{n}", sass(n, fast=n == 90, plain=True)) for n in (80, 86, 90)]
    Path("liba.so").write_bytes(library(container(*codes)))

    assert relcon.json("fit", "liba.so", "--drop", "86")["plans"][0]["gpus_lost"] == []


def test_plain_ptx_is_no_stand_in_for_code_of_one_gpu(relcon):
    Path("liba.so").write_bytes(hopper_library(SOUND, hopper="sm_90a"))

    assert relcon.json("fit", "liba.so", "--drop", "90a")["plans"][0]["gpus_lost"] == HOPPER


def test_ptx_is_not_redundant_because_older_ptx_could_run(relcon):
    codes = entry("compute_80", ptx(fast=False)), entry("compute_90", ptx(fast=True))
    Path("liba.so").write_bytes(library(container(entry("sm_80", sass(80, fast=False)), *codes)))

    [finding] = relcon.json("check", "liba.so", *only("redundant-ptx"))["findings"]

    assert finding["message"].endswith("serves no GPU: compute_80")


@pytest.mark.parametrize(
    ("saved_by", "fallback", "severity"),
    [
        *((by, SOUND, "note") for by in (None, "arch", "kernel")),
        *((by, STUB, "error") for by in (None, "arch", "kernel")),
        *((by, ABSENT, "error") for by in (None, "kernel")),
    ],
)
def test_a_baseline_shows_the_loss_whether_or_not_it_was_saved(
    relcon, saved_by, fallback, severity
):
    Path("old").write_bytes(hopper_library(fallback))
    Path("new").write_bytes(hopper_library(fallback, hopper=None))
    if saved_by:
        Path("old").write_text(relcon("inspect", "old", "--by", saved_by, "--format=json").out)

    flags = "--baseline", "old", *only("gpu-lost")
    [finding] = relcon.json("check", "new", *flags, status=int(severity == "error"))["findings"]

    assert (finding["severity"], finding["message"][:10]) == (severity, "H100, H200")


@pytest.mark.parametrize("size", [3000, 5000, 600_000])
def test_looking_for_stubs_changes_no_other_figure(tmp_path, size):
    units = (
        container(*(entry(f"sm_{n}", noise(size + i, n + i)) for n in (80, 86))) for i in range(9)
    )
    built = wheel(tmp_path, {"demo/liba.so": library(*units)})

    plain, searched = inspect(built), inspect(built, stubs=True)

    assert searched.containers == plain.containers
    for ours, theirs in zip(searched.archs.values(), plain.archs.values(), strict=True):
        assert (ours.size, ours.packed_size) == (
            theirs.size,
            pytest.approx(theirs.packed_size, 0.02),
        )


def in_folders(folder, sm70="sm_70", sm75="sm_75"):
    return wheel(folder, {"demo/sm70/ops.so": library(sm70), "demo/sm75/ops.so": library(sm75)})


@pytest.mark.parametrize(
    ("gone", "left", "lost"),
    [
        ("sm_70", {"sm70": container()}, ["V100", "TITAN V"]),
        ("sm_75", {"sm75": container()}, ["T4", "RTX 2080"]),
    ],
)
def test_a_gpu_loses_only_by_the_per_arch_folder_that_it_loads(relcon, tmp_path, gone, left, lost):
    built, pruned = in_folders(tmp_path / "old"), in_folders(tmp_path / "new", **left)

    assert relcon.json("prune", built, "--drop", gone, "-o", "out/")["gpus_lost"] == lost
    assert relcon.json("fit", built, "--drop", gone)["plans"][0]["gpus_lost"] == lost
    assert relcon.json("diff", built, pruned)["gpus_lost"] == lost


def test_fit_may_empty_the_folder_of_a_gpu_that_is_not_promised(relcon, tmp_path):
    built = in_folders(tmp_path, sm70=container(entry("sm_70", 90_000)))

    [plan] = relcon.json("fit", built, "--limit", "50KiB", "--gpu", "T4")["plans"]

    assert (plan["drop"], plan["gpus_lost"]) == (["sm_70"], ["V100", "TITAN V"])


def test_a_gpu_with_no_folder_of_its_own_loses_by_any(relcon, tmp_path):
    built = in_folders(tmp_path, sm70="sm_70,sm_80")

    pruned = relcon.json("prune", built, "--drop", "sm_80", "-o", "out/")

    assert pruned["gpus_lost"][0] == "A100"
