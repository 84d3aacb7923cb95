import pytest

from support.fatbins import library
from support.nvcc import nvcc_command
from support.repos import write


def test_a_target_without_artifacts_has_what_it_built_found_and_checked(relcon, tmp_path):
    nvcc_command()
    build = "mkdir -p out/CMakeFiles; cp seed out/libnew.so; cp seed out/CMakeFiles/probe.so"
    build += "; for n in $(seq 25); do cp /bin/true out/a$n; done"
    config = f'[targets.lib]\narchs = "sm_80,sm_90"\nbuild = "{build}"'
    write(tmp_path, {"relcon.toml": config, "seed": library("sm_80")})

    findings = {one["rule"]: one for one in relcon.json("build", status=1)["findings"]}

    assert 'artifacts = ["out/libnew.so"]' in findings["artifact-not-built"]["fix"]
    assert "lacks sm_90" in findings["arch-not-shipped"]["message"]


@pytest.mark.parametrize("name", ["libk.so.1.0", ".build/libk.so"])
def test_an_output_is_found_under_a_version_or_in_a_hidden_folder(relcon, tmp_path, name):
    nvcc_command()
    config = f'[targets.lib]\narchs = "sm_80,sm_90"\nbuild = "install -D -m 644 seed {name}"'
    write(tmp_path, {"relcon.toml": config, "seed": library("sm_80")})

    assert "lacks sm_90" in relcon("build").out


def test_a_build_that_made_nothing_to_check_is_not_shown_as_good(relcon, tmp_path):
    nvcc_command()
    write(tmp_path, {"relcon.toml": '[targets.lib]\narchs = "sm_80"\nbuild = "true"'})

    result = relcon("build")

    assert "no new package or CUDA binary" in result.out
    assert (result.status, "✓" in result.out) == (2, False)
