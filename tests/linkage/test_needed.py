"""missing-needed-library, held against what the real loader does."""

import shutil
import sys
import tarfile

import pytest

from support.fatbins import tarred
from support.linking import attempt, brief, extension, findings, library, run, wheel_of
from support.repos import write

RULE = "missing-needed-library"


def loads(path):
    return (
        attempt(path.parent, sys.executable, "-ISc", f"import ctypes; ctypes.CDLL('{path}')")[0]
        == 0
    )


@pytest.fixture
def gone(tmp_path):
    """Makes a library that was there at link time, and is in no bundle."""
    return lambda name: library(tmp_path / "elsewhere" / name)


@pytest.mark.parametrize(
    ("top", "middle", "works"),
    [
        ({"rpath": "$ORIGIN/lib"}, {}, True),
        ({"runpath": "$ORIGIN/lib"}, {}, False),
        ({"runpath": "${ORIGIN}/lib"}, {"runpath": "/nowhere:$ORIGIN"}, True),
        ({"rpath": "$ORIGIN/lib"}, {"runpath": "$ORIGIN/other"}, False),
    ],
    ids=["rpath is inherited", "runpath is not", "own runpath", "runpath turns rpath off"],
)
def test_the_search_follows_the_loaders_rules(relcon, tmp_path, top, middle, works):
    low = library(tmp_path / "app/lib/liblow.so")
    mid = library(tmp_path / "app/lib/libmid.so", low, **middle)
    app = library(tmp_path / "app/libapp.so", mid, **top)

    found = findings(relcon, "app", status=int(not works))

    assert loads(app) == works
    assert brief(found) == ([] if works else [("error", RULE, "lib/libmid.so")])


def test_the_rpath_that_the_fix_names_mends_it(relcon, tmp_path):
    core = library(tmp_path / "pkg/libs/libcore.so")
    extension(tmp_path / "pkg/ops/_ops.so", core)
    [finding] = findings(relcon, "pkg", status=1)
    assert "-Wl,-rpath,'$ORIGIN/../libs'" in finding["fix"]

    assert loads(extension(tmp_path / "pkg/ops/_ops.so", core, runpath="$ORIGIN/../libs"))
    assert findings(relcon, "pkg") == []


def test_a_library_that_is_loaded_already_is_not_searched_for(relcon, tmp_path):
    low = library(tmp_path / "app/lib/liblow.so")
    mid = library(tmp_path / "app/lib/libmid.so", low)

    assert loads(library(tmp_path / "app/libapp.so", mid, low, runpath="$ORIGIN/lib"))
    assert findings(relcon, "app") == []


def test_symlinks_are_followed_and_a_lost_one_is_named(relcon, tmp_path):
    real = library(tmp_path / "app/lib/libcore.so.1.2", flags=["-soname", "libcore.so.1"])
    extension(tmp_path / "app/_ops.so", real, runpath="$ORIGIN/lib64")
    (tmp_path / "app/lib64").symlink_to("lib")
    (tmp_path / "app/lib/libcore.so.1").symlink_to(real.name)
    with tarfile.open(tmp_path / "app.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "app", "app")
    assert findings(relcon, "app") == findings(relcon, "app.tar.gz") == []

    (tmp_path / "app/lib/libcore.so.1").unlink()

    [finding] = findings(relcon, "app", status=1)
    assert "Ship libcore.so.1.2 under the name libcore.so.1" in finding["fix"]


def test_libraries_on_this_machine_do_not_count(relcon, tmp_path, gone):
    local = gone("liblocal.so")

    assert loads(extension(tmp_path / "pkg/_ops.so", local, runpath=local.parent))
    assert brief(findings(relcon, "pkg", status=1)) == [("error", RULE, "_ops.so")]


def test_a_library_for_another_cpu_does_not_count(relcon, tmp_path):
    core = library(tmp_path / "pkg/libcore.so")
    extension(tmp_path / "pkg/_ops.so", core, runpath="$ORIGIN")
    run(
        tmp_path, "aarch64-linux-gnu-gcc", "-shared", "-nostdlib", "-xc", "-", "-o", core, source=""
    )

    [finding] = findings(relcon, "pkg", status=1)
    assert "needs libcore.so, which the install lacks" in finding["message"]


def test_a_plugin_is_a_warning_until_something_reaches_it(relcon, tmp_path, gone):
    plugin = library(tmp_path / "app/librdma.so", gone("libmlx5.so.1"), gone("libibverbs.so.1"))
    [finding] = findings(relcon, "app")
    assert finding["severity"] == "warning"
    assert "libmlx5.so.1, libibverbs.so.1" in finding["message"]

    library(tmp_path / "app/libcore.so", plugin, runpath="$ORIGIN")

    [finding] = findings(relcon, "app", status=1)
    assert (finding["severity"], finding["path"]) == ("error", "librdma.so")
    assert "libcore.so → librdma.so → libmlx5.so.1" in finding["evidence"]


def test_an_entry_point_makes_a_plugin_matter(relcon, tmp_path, gone):
    library(tmp_path / "app/lib/libplugin.so", gone("libdep.so"))
    config = '[targets.app]\nartifacts = ["app"]\nentry-points = ["{}"]\n'

    write(tmp_path, {"relcon.toml": config.format("lib/libplug*")})
    assert brief(findings(relcon, status=1)) == [("error", RULE, "lib/libplugin.so")]

    write(tmp_path, {"relcon.toml": config.format("libtypo.so")})
    assert "'libtypo.so' matches no library" in relcon.refuses("check", "--select", RULE)


def test_libraries_that_need_each_other_are_judged(relcon, tmp_path, gone):
    second = library(tmp_path / "app/libb.so", gone("liba.so"), gone("libc2.so"), runpath="$ORIGIN")
    library(tmp_path / "app/liba.so", second, runpath="$ORIGIN")

    assert brief(findings(relcon, "app", status=1)) == [("error", RULE, "libb.so")]


def test_what_is_absent_on_purpose_is_only_noted(relcon, tmp_path, gone):
    names = ["libc.so.6", "libcuda.so.1", "libcudart.so.12", "libnccl.so.2", "libtorch_cpu.so"]
    extension(tmp_path / "pkg/_ops.so", *map(gone, names))

    [note] = relcon.json("check", "pkg", "--select", RULE, "--strict")["findings"]

    assert note["severity"] == "note"
    assert note["message"].endswith(": libcudart.so.12, libnccl.so.2, libtorch_cpu.so")


def test_an_optional_back_end_is_never_an_error(relcon, tmp_path, gone):
    extension(tmp_path / "pkg/_mpi.so", gone("libmpi.so.40"))

    assert brief(findings(relcon, "pkg")) == [("warning", RULE, "_mpi.so")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("liblzma.so.5", ["warning"]), ("libdrm_amdgpu.so.1", []), ("libcurl.so.4", ["error"])],
)
def test_what_a_minimal_image_or_rocm_has_is_no_error(relcon, tmp_path, gone, name, expected):
    extension(tmp_path / "pkg/_ops.so", gone(name))

    found = findings(relcon, "pkg", status=int("error" in expected))

    assert [finding["severity"] for finding in found] == expected


@pytest.mark.parametrize(("name", "status"), [("quartz_hip", 0), ("other_hip", 1)])
def test_a_plugins_host_brings_its_own_library(relcon, tmp_path, gone, name, status):
    base = library(tmp_path / name / "plugins/libbase.so", gone("libQuartz.so"))
    library(tmp_path / name / "plugins/libextra.so", base, runpath="$ORIGIN")

    [finding] = findings(relcon, wheel_of(tmp_path / name), status=status)

    assert "libQuartz.so" in finding["message"]


def test_one_absent_library_is_one_finding_at_its_worst(relcon, tmp_path, gone):
    library(tmp_path / "pkg/libplugin.so", gone("libdep.so"))
    extension(tmp_path / "pkg/_ops.so", gone("libdep.so"))

    [finding] = findings(relcon, "pkg", status=1)

    assert brief([finding]) == [("error", RULE, "_ops.so")]
    assert finding["evidence"][-1].startswith("Also libplugin.so")


def test_plugins_that_lack_a_library_in_common_are_one_finding(relcon, tmp_path, gone):
    core = gone("libcore.so")
    for name in ("a", "b"):
        library(tmp_path / f"pkg/libplugin_{name}.so", gone(f"lib{name}.so"), core)
    library(tmp_path / "pkg/libplugin_c.so", gone("libc_only.so"))

    shared, own = findings(relcon, "pkg")

    assert "libplugin_b.so needs libb.so, libcore.so" in shared["evidence"][-1]
    assert "libc_only.so" in own["message"]


def test_part_of_a_framework_must_have_the_rest(relcon, tmp_path, gone):
    torch = library(tmp_path / "torch/libtorch.so", gone("libtorch_cuda.so"))
    extension(tmp_path / "torch/_C.so", torch, runpath="$ORIGIN")

    assert brief(findings(relcon, "torch", status=1)) == [("error", RULE, "libtorch.so")]


def test_a_project_can_say_what_its_users_install(relcon, tmp_path, gone):
    extension(tmp_path / "pkg/_ops.so", gone("libsite.so.3"))
    row = '[facts.libraries.site]\nkind = "system"\nsonames = ["libsite.so.*"]\n'
    write(tmp_path, {"relcon.toml": row})
    assert findings(relcon, "pkg") == []

    write(tmp_path, {"relcon.toml": row + 'symbols = "site_("\n'})
    assert "facts.libraries.site: symbols is not a regular" in relcon.refuses("check", "pkg")


@pytest.mark.parametrize(
    ("requires", "runpath", "status"),
    [
        (["engine-libs>=2"], "$ORIGIN/../engine/lib", 0),
        (["solver-runtime ; sys_platform == 'linux'"], "$ORIGIN", 0),
        (["app-core"], "$ORIGIN", 0),
        (["numpy"], "$ORIGIN", 1),
        ([], "$ORIGIN/../engine/lib", 1),
    ],
)
def test_a_required_wheel_may_bring_a_library(relcon, tmp_path, gone, requires, runpath, status):
    extension(tmp_path / "app/app/_ops.so", gone("libsolver.so"), runpath=runpath)

    assert len(findings(relcon, wheel_of(tmp_path / "app", requires), status=status)) == status


@pytest.mark.parametrize(("requirement", "status"), [("app-ops==1.0", 0), ("numpy==2.3", 1)])
def test_a_pinned_part_of_the_project_may_load_a_library_first(
    relcon, tmp_path, gone, requirement, status
):
    extension(tmp_path / "app/app/_ops.so", gone("libsolver.so"))

    [finding] = findings(relcon, wheel_of(tmp_path / "app", [requirement]), status=status)

    assert finding["severity"] == ("error" if status else "warning")


def test_wheels_share_site_packages(relcon, tmp_path, gone):
    core = library(tmp_path / "engine/engine/lib/libcore.so", gone("libdep.so"))
    library(tmp_path / "engine/engine/lib/libunused.so", gone("libother.so"))
    extension(tmp_path / "app/app/_ops.so", core, runpath="$ORIGIN/../engine/lib")
    app, engine = wheel_of(tmp_path / "app", ["engine"]), wheel_of(tmp_path / "engine")

    assert findings(relcon, app) == []
    assert brief(findings(relcon, app, engine, status=1)) == [
        ("error", RULE, "engine/lib/libcore.so"),
        ("warning", RULE, "engine/lib/libunused.so"),
    ]
    supplied = findings(relcon, app, "--libraries", engine, status=1)
    assert brief(supplied) == [("error", RULE, "app/_ops.so")]
    assert findings(relcon, app, "--libraries", engine, "--libraries", "elsewhere") == []


def test_a_folder_of_wheels_is_one_install(relcon, tmp_path):
    core = library(tmp_path / "engine/engine.libs/libcore.so")
    extension(tmp_path / "engine/engine/_core.so", core, runpath="$ORIGIN/../engine.libs")
    extension(tmp_path / "app/app/_ops.so", core)
    (tmp_path / "dist").mkdir()
    for name in ("app", "engine"):
        shutil.move(wheel_of(tmp_path / name), tmp_path / "dist")

    assert findings(relcon, "dist") == []


def test_a_conda_package_takes_libraries_from_its_dependencies(relcon, tmp_path, gone):
    ops = extension(tmp_path / "_ops.so", gone("libfmt.so.11"), rpath="$ORIGIN")
    members = {"info/index.json": b"{}", "lib/_ops.so": ops.read_bytes()}
    write(tmp_path, {"ops-1.0-0.tar.bz2": tarred(members, "bz2")})

    assert findings(relcon, "ops-1.0-0.tar.bz2") == []


def test_a_required_wheel_that_is_given_excuses_nothing(relcon, tmp_path, gone):
    library(tmp_path / "engine/engine/libengine.so.2")
    extension(tmp_path / "app/app/_ops.so", gone("libengine.so.1"), runpath="$ORIGIN/../engine")
    wheels = wheel_of(tmp_path / "app", ["Engine"]), wheel_of(tmp_path / "engine")

    [finding] = findings(relcon, *wheels, status=1)
    assert "The install has libengine.so.2, but no usable libengine.so.1" in finding["evidence"]


def test_the_chain_of_a_lone_library_is_followed_through_origin(relcon, tmp_path, gone):
    low = library(tmp_path / "pkg/deps/liblow.so.1.2", gone("libdeep.so.1"))
    middle = library(tmp_path / "pkg/deps/libmiddle.so", low, runpath="$ORIGIN")
    top = library(tmp_path / "pkg/bin/libtop.so", middle, runpath="$ORIGIN/../deps")
    low.symlink_to(low.rename(low.with_name("liblow.so.1.2.3")))

    [finding] = findings(relcon, top, status=1)
    assert finding["path"] == "pkg/bin/libtop.so"
    assert "libtop.so → libmiddle.so → liblow.so.1.2 → libdeep.so.1" in finding["evidence"]


@pytest.mark.parametrize(
    ("folder", "status", "severities"),
    [("libsolver/lib", 0, []), ("stranger/lib", 0, ["warning"]), ("app.libs", 1, ["error"])],
)
def test_a_requirement_excuses_only_the_folders_that_it_may_bring(
    relcon, tmp_path, gone, folder, status, severities
):
    extension(tmp_path / "app/app/_ops.so", gone("libcore.so.1"), runpath=f"$ORIGIN/../{folder}")
    found = findings(relcon, wheel_of(tmp_path / "app", ["numpy", "solver-cu13"]), status=status)
    assert [finding["severity"] for finding in found] == severities


@pytest.mark.parametrize(
    ("folder", "soname", "severities"),
    [
        ("nvidia/cufft/lib", "libgsl.so.27", ["error"]),
        ("nvidia/cufft/lib", "libcufft.so.11", []),
        ("nvidia/dali", "libdali.so", []),
        ("torch/lib", "libgsl.so.27", ["warning"]),
        ("torch/lib", "libtorch_nvshmem.so", []),
    ],
)
def test_a_path_into_nvidias_wheels_or_torch_excuses_no_stranger(
    relcon, tmp_path, gone, folder, soname, severities
):
    extension(tmp_path / "app/app/_ops.so", gone(soname), runpath=f"$ORIGIN/../{folder}")
    app = wheel_of(tmp_path / "app", ["nvidia-cufft-cu12", "nvidia-dali-cuda120", "torch"])
    found = findings(relcon, app, status=int("error" in severities), select=RULE)
    assert [finding["severity"] for finding in found] == severities


def test_a_lone_library_is_not_blamed_for_its_neighbours(relcon, tmp_path):
    core = library(tmp_path / "pkg/libcore.so", defines=["solve"])
    ops = extension(tmp_path / "pkg/_ops.so", core, uses=["solve"], runpath="$ORIGIN")

    report = relcon.json("check", ops, "--select", f"{RULE},undefined-symbol", "--strict")
    assert (report["findings"], report["skipped"]) == ([], [])

    pathless = extension(tmp_path / "pkg/_pathless.so", core)
    report = relcon.json("check", pathless, "--select", RULE, "--strict", status=2)
    assert "libcore.so not given" in report["skipped"][0]["why"]

    assert brief(findings(relcon, shutil.copy(ops, tmp_path))) == [("warning", RULE, "_ops.so")]
