import shutil
from pathlib import Path

import pytest

from relcon.shrink.comparison import match_paths
from support.cli import only
from support.fatbins import SOURCE, compiled, container, entry, library, noise, wheel

VOLTA = ["V100", "TITAN V"]


def release(version, codes, graft="0a1b2c3d", **members):
    members |= {
        "demo/libdemo.so": library(codes),
        f"demo.libs/libz-{graft}.so.{version}": library(),
        "demo/__init__.py": b"",
    }
    return wheel(Path("dist"), members, version=version)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a.libs/libgomp-a34b3233.so.1.0.0", "a.libs/libgomp-24e2ab19.so.1.0.1"),
        ("a.libs/libz-deadbeef-0a1b2c3d.so", "a.libs/libz-12345678.so.1"),
        (f"a.libs/msvcp140-{'ab' * 16}.dll", f"a.libs/msvcp140-{'1f' * 16}.dll"),
        ("a-2.6.0+cu126.dist-info/RECORD", "a-2.7.0.dev20250101+cu128.dist-info/RECORD"),
        ("a-1.0rc1/lib/liba.so", "a-1.0/lib/liba.so"),
        ("a/_C.cpython-311-x86_64-linux-gnu.so", "a/_C.cpython-312-x86_64-linux-gnu.so"),
        ("bin/cudart64_110.dll", "bin/cudart64_12.dll"),
    ],
)
def test_members_match_across_versions_and_hashes(old, new):
    assert match_paths([old, "gone.py"], [new, "fresh.py"]) == {old: new}


def test_look_alikes_keep_their_own_partners():
    old = ["lib_cuda118.so", "lib_cuda121.so", "liba.so.1", "liba.so.1.2"]
    new = ["lib_cuda121.so", "lib_cuda128.so", "lib_cuda130.so", "liba.so.2", "liba.so.2.0"]

    assert match_paths(old, new) == {
        "lib_cuda121.so": "lib_cuda121.so",
        "liba.so.1": "liba.so.2",
        "liba.so.1.2": "liba.so.2.0",
    }


def test_diff_says_what_grew_and_which_gpus_came_and_went(relcon):
    old = release("1.0", "sm_70,sm_80,sm_90,compute_90")
    new = release("1.1", "sm_75,sm_80,compute_80", "deadbeef", **{"demo/table.bin": noise(9000)})

    result = relcon.json("diff", old, new)

    assert result["size_change"] == new.stat().st_size - old.stat().st_size
    assert {row["arch"]: row["change"] for row in result["archs"]} == {
        **dict.fromkeys(["sm_75", "compute_80"], 264),
        **dict.fromkeys(["sm_70", "sm_90", "compute_90"], -264),
    }
    assert [(f["path"], f["change"]) for f in result["files"] if f["change"] > 100] == [
        ("demo/table.bin", 9000)
    ]
    assert [f["path"] for f in result["files"] if f["status"] != "changed"] == ["demo/table.bin"]
    assert (result["gpus_lost"], result["gpus_to_jit"]) == (VOLTA, ["H100", "H200"])
    assert relcon.json("diff", new, old)["gpus_gained"] == VOLTA


def test_a_saved_inspection_is_as_good_as_the_artifact(relcon):
    old, new = release("1.0", "sm_70,sm_80"), release("1.1", "sm_80,sm_90")
    Path("old.json").write_text(relcon("inspect", old, "--format=json").out)

    assert relcon.json("diff", "old.json", new) == relcon.json("diff", old, new)
    assert "saved without kernels" in relcon.refuses("diff", "old.json", new, "--by=kernel")


def test_diff_by_kernel_names_the_template_that_grew(relcon):
    more = SOURCE + "template __global__ void demo::scale<int>(int*, int);"

    result = relcon.json("diff", compiled("sm_80"), compiled("sm_80", source=more), "--by=kernel")

    grown = [row["name"] for row in result["kernels"] if not row["name"].startswith("[")]
    assert grown == ["demo::scale"]


def test_a_bundled_library_does_not_hide_a_lost_gpu(relcon):
    vendor = {"demo/libcublas.so.12": library(*["sm_70,sm_80"] * 9, "sm_90a")}
    old, new = release("1.0", "sm_70,sm_80", **vendor), release("1.1", "sm_80", **vendor)

    assert relcon.json("diff", old, new)["gpus_lost"] == [*VOLTA, "T4", "RTX 2080"]


def findings(relcon, *arguments, status=0):
    result = relcon.json("check", *arguments, *only("size-growth", "gpu-lost"), status=status)
    return [(each["rule"], each["severity"], each["message"]) for each in result["findings"]]


def test_a_lost_gpu_fails_the_check_and_jit_is_a_note(relcon):
    old, new = release("1.0", "sm_70,sm_75,sm_80,compute_80"), release("1.1", "sm_75,compute_80")

    lost, jit = findings(relcon, new, "--baseline", old, status=1)

    assert lost == ("gpu-lost", "error", f"V100, TITAN V ran {old.name}, and no longer run this")
    assert jit[:2] == ("gpu-lost", "note")
    assert findings(relcon, old, "--baseline", old) == []


def test_a_new_container_for_one_gpu_does_not_fail_the_others(relcon):
    Path("libold.so").write_bytes(library(*["sm_80,sm_90"] * 30))
    Path("libnew.so").write_bytes(library(*["sm_80,sm_90"] * 30, "sm_90a"))

    [partly] = findings(relcon, "libnew.so", "--baseline", "libold.so")

    assert partly[:2] == ("gpu-lost", "warning")


def test_growth_past_the_allowance_is_a_warning_for_the_artifact_that_grew(relcon):
    def build(folder, name, size):
        content = library(container(entry("sm_80", size)))
        wheel(Path(folder), {f"{name}/liba.so": content}, name=name)

    build("last", "steady", 100_000), build("dist", "steady", 104_000)
    build("last", "growing", 10_000), build("dist", "growing", 20_000)
    build("dist", "fresh", 500)
    target = '[targets.all]\nartifacts = ["dist/*.whl"]\nbaseline = "last/*.whl"\n'
    Path("relcon.toml").write_text(target)

    [(rule, severity, message)] = findings(relcon)

    assert (rule, severity) == ("size-growth", "warning")
    assert message.startswith("it grew by 9.")
    assert "fresh-1.0-py3-none-linux_x86_64.whl has no baseline" in relcon("check").out
    Path("relcon.toml").write_text(target + "max-growth-percent = 100\n")
    assert findings(relcon) == []


def test_a_folder_has_not_outgrown_the_wheel_that_it_came_from(relcon):
    built = release("1.0", "sm_80")
    shutil.unpack_archive(built, "site", "zip")

    result = relcon.json("check", "site", "--baseline", built, "--select=size-growth", status=2)

    assert result["findings"] == []
    assert result["skipped"][0]["why"] == "only one of site and its baseline is an archive"
    assert "Only one of them is an archive" in relcon("diff", built, "site").out


def test_a_missing_baseline_is_never_a_pass(relcon):
    built = release("1.0", "sm_80")

    skipped = relcon.json("check", built, "--select=size-growth,gpu-lost", status=2)["skipped"]
    Path("relcon.toml").write_text('[targets.a]\nartifacts = ["dist/*"]\nbaseline = "last.json"\n')

    assert {skip["rule"] for skip in skipped} == {"size-growth", "gpu-lost"}
    assert "the baseline last.json matches nothing" in relcon.refuses("check")
