"""`relcon shrink`, and its steps in `fit`."""

import errno
import os
import shlex
import zipfile
from pathlib import Path

import pytest
import zstandard

from relcon.activity import Progress
from relcon.artifacts import parallel
from support.fatbins import (
    compiled,
    container,
    entry,
    library,
    noise,
    pe,
    tarred,
    text,
    wheel,
    zipped,
)

ALL = "sm_75,sm_80,compute_80,sm_90,compute_90"


def code(codes=ALL, size=200_000):
    return container(*(entry(one, text(size, one)) for one in codes.split(",")))


@pytest.fixture
def built(tmp_path):
    return wheel(tmp_path / "dist", {"demo/libdemo.so": library(code())})


def steps(result, key="steps"):
    return [step["step"] for step in result[key]]


def archs(relcon, path):
    return ",".join(sorted(row["arch"] for row in relcon.json("inspect", path)["archs"]))


def test_by_default_no_gpu_and_no_driver_is_lost(relcon, built):
    result = relcon.json("shrink", built, "-o", "out/")

    assert steps(result) == ["idle-ptx", "deflate"]
    assert steps(result, "not_taken") == ["zstd-newer-driver"]
    assert sum(s["saving"] for s in result["steps"]) == result["size_before"] - result["size"]
    assert result["size"] == Path(result["output"]).stat().st_size
    assert relcon.json("gpus", result["output"])["gpus"] == relcon.json("gpus", built)["gpus"]


@pytest.mark.parametrize(("driver", "has_zstd"), [("535", False), ("550", True)])
def test_zstd_takes_a_driver_that_reads_it(relcon, built, driver, has_zstd):
    predicted = relcon.json("shrink", built, "--driver", driver, "-o", "out/", "--dry-run")
    assert not Path("out").exists()

    result = relcon.json("shrink", built, "--driver", driver, "-o", "out/")

    assert ("zstd-newer-driver" in steps(result)) == has_zstd
    assert predicted["size"] == pytest.approx(result["size"], rel=0.03)
    assert result["min_driver"].startswith("550.") == has_zstd


def test_a_library_of_cuda_13_gets_zstd_unasked_and_loses_its_linked_inputs(relcon):
    path = compiled("sm_80,sm_90,compute_90", "-rdc=true", "--compress-mode=none")

    result = relcon.json("shrink", path, "-o", "libsmall.so")

    assert (steps(result), result["warnings"]) == (["relocatable-sass", "zstd"], [])
    assert Path("libsmall.so").stat().st_size < path.stat().st_size
    assert archs(relcon, "libsmall.so") == archs(relcon, path)


@pytest.mark.parametrize(("cpu", "left"), [("x86_64", "sm_80"), ("aarch64", "sm_80,sm_87")])
def test_jetson_code_goes_only_where_no_jetson_can_load_it(relcon, tmp_path, cpu, left):
    members = {"demo/liba.so": library(code("sm_80,sm_87"), cpu=cpu)}

    result = relcon.json("shrink", wheel(tmp_path, members, platform=f"linux_{cpu}"), "-o", "out/")

    assert archs(relcon, result["output"]) == left


@pytest.mark.parametrize(
    ("share", "taken"), [(0.9, ["idle-ptx"]), (0.5, ["idle-ptx", "zstd-newer-driver"])]
)
def test_with_a_limit_it_does_only_what_it_takes(relcon, built, share, taken):
    limit = round(built.stat().st_size * share)

    result = relcon.json("shrink", built, "--driver=550", "--limit", limit, "-o", "out/")

    assert (steps(result), result["size"] <= limit) == (taken, True)


def test_a_limit_that_only_a_lost_gpu_would_meet_writes_nothing(relcon, built):
    refused = relcon.json("shrink", built, "--limit=250kB", "-o", "out/", status=1)
    assert (refused["gpus_lost"], list(Path().glob("out/*"))) == ([], [])

    cut = "shrink", built, "--limit=250kB", "--drop=75,80", "-o", "out/"
    assert "T4, which was promised" in relcon(*cut, "--gpu=T4").out
    assert "T4" in relcon.json(*cut)["gpus_lost"]


def test_vendors_and_signed_libraries_are_left_alone(relcon, tmp_path):
    signed = pe({".nv_fatbin": code()}, signature=noise(64))
    members = {"demo/liba.so": library(code()), "demo/libcudnn.so.9": library(code())}
    built = wheel(tmp_path, members | {"demo/signed.dll": signed})

    def changed(*flags):
        with zipfile.ZipFile(relcon.json("shrink", built, *flags, "-o", "out/")["output"]) as new:
            assert new.read("demo/signed.dll") == signed
            return [name for name, content in members.items() if new.read(name) != content]

    assert changed() == ["demo/liba.so"]
    assert changed("--only", "libcudnn*") == ["demo/libcudnn.so.9"]


def test_a_folder_keeps_its_links(relcon, tmp_path):
    (folder := tmp_path / "lib").mkdir()
    (folder / "liba.so.1").write_bytes(library(code()))
    (folder / "liba.so").symlink_to("liba.so.1")

    relcon.json("shrink", folder, "-o", "small")

    assert Path("small/liba.so").readlink() == Path("liba.so.1")
    assert archs(relcon, "small") == "compute_90,sm_75,sm_80,sm_90"


def test_a_member_is_not_predicted_from_its_start_alone(relcon, tmp_path):
    content = bytes(300_000) + noise(9_000_000)
    (path := tmp_path / "a.zip").write_bytes(zipped({"data": content}, compression=0))

    predicted = relcon.json("shrink", path, "-o", "b.zip", "--dry-run")["size"]

    assert predicted == pytest.approx(relcon.json("shrink", path, "-o", "b.zip")["size"], rel=0.03)


def test_the_output_is_the_same_on_any_number_of_cores(relcon, tmp_path, monkeypatch):
    built = wheel(tmp_path, {"demo/liba.so": library(code(), code()), "demo/a": text(4_500_000)})
    for cores in (1, 7):
        monkeypatch.setattr(parallel, "cores", lambda cores=cores: cores)
        relcon.json("shrink", built, "--driver=550", "-o", f"{cores}.whl")

    assert Path("1.whl").read_bytes() == Path("7.whl").read_bytes()


TORN = entry("sm_80", zstandard.compress(text(9000))[:-9], flags=0x8000, expanded=9000)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"liba.so": library(container(TORN), code())}, "the sm_80 entry at byte"),
        ({"liba.so": library(code()), "a-1.dist-info/RECORD.p7s": b""}, "is signed"),
    ],
    ids=["damaged", "signed"],
)
def test_bad_input_leaves_no_output(relcon, tmp_path, members, cause):
    (path := tmp_path / "a.whl").write_bytes(content := zipped(members))

    assert cause in relcon.refuses("shrink", path, "-o", "b.whl")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], content)


@pytest.mark.parametrize("call", ["pwrite", "fsync"])
def test_a_full_disk_leaves_no_output(relcon, built, monkeypatch, call):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    relcon.json("inspect", built)
    monkeypatch.setattr(os, call, full)

    assert "No space left" in relcon.refuses("shrink", built, "-o", "dist/small.whl")
    assert list(built.parent.iterdir()) == [built]


def test_progress_has_a_rate_and_the_time_left():
    assert str(Progress("Packing", 4096, 16384, "B", 2)).endswith("(2.0 KiB/s, 6 s left)")
    assert str(Progress("Packing", 1, 301, "entries", 2)).endswith("10 min left)")


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--driver=550"], 0)])
def test_fit_ranks_the_steps_and_names_the_run_that_fits(relcon, built, flags, status):
    promises = "--gpu=T4,A100,H100", "--limit=150kB"

    advice = relcon.json("fit", built, *promises, *flags, status=status)
    result = relcon.json(*shlex.split(advice["shrink_command"])[1:])

    assert (steps(advice), advice["plans"]) == (["idle-ptx", "deflate", "zstd-newer-driver"], [])
    assert advice["steps"][-1]["min_driver"].startswith("550.")
    predicted = advice["size"] - sum(step["saving"] for step in advice["steps"])
    assert predicted == pytest.approx(result["size"], rel=0.03)


def test_fit_offers_no_run_that_breaks_the_promised_driver(relcon, built):
    assert relcon.json("fit", built, "--limit=150kB", "--driver=535")["shrink_command"] is None


def test_fit_plans_for_a_conda_package(relcon):
    def package(codes):
        tar = zstandard.compress(tarred({"lib/liba.so": library(code(codes, 60_000))}), 19)
        return zipped({"metadata.json": b"{}", "pkg-a-1-0.tar.zst": tar}, zipfile.ZIP_STORED)

    Path("a-1-0.conda").write_bytes(content := package(ALL))

    best, *others = relcon.json("fit", "a-1-0.conda", "--limit", len(content) - 1)["plans"]

    assert (best["drop"], best["estimate"]) == (["compute_80"], True)
    assert best["size"] == pytest.approx(len(package(ALL.replace("compute_80,", ""))), rel=0.03)
    assert all(plan["fits"] for plan in others)
