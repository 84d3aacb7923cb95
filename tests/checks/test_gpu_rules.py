import pytest

from support.fatbins import compiled, elf, library, wheel
from support.repos import write

TARGET = '[targets.wheel]\nartifacts = ["*.whl"]\n'


def found(relcon, rule, *arguments, status=0):
    report = relcon.json("check", "--select", rule, *arguments, status=status)
    return [(finding["severity"], finding["message"]) for finding in report["findings"]]


def shipping(folder, *containers, **options):
    return wheel(folder, {"demo/libdemo.so": library(*containers)}, **options)


@pytest.mark.parametrize(
    ("containers", "expected"),
    [
        (["sm_90"], []),
        (["sm_80,compute_80"], [("note", "H100 (9.0) runs only by JIT")]),
        (["sm_90", "compute_80"], [("note", "H100 (9.0) runs only by JIT for 1 of 2 containers")]),
        (["sm_90", "sm_80"], [("warning", "H100 (9.0) has no code in 1 of 2 containers")]),
        (["sm_80,compute_100"], [("error", "H100 (9.0) has no code to run")]),
    ],
)
def test_a_promised_gpu_is_judged_per_container(relcon, tmp_path, containers, expected):
    status = int(any(severity == "error" for severity, _ in expected))
    artifact = shipping(tmp_path, *containers)
    assert found(relcon, "gpu-unsupported", artifact, "--gpu", "h100", status=status) == expected


def test_what_cannot_be_judged_is_skipped_and_not_passed(relcon, tmp_path):
    check = ("check", shipping(tmp_path, "sm_80"), "--select", "gpu-unsupported")
    assert "no GPU is promised" in relcon.json(*check, status=2)["skipped"][0]["why"]
    assert "not guaranteed" in relcon.json(*check, "--gpu", "Orin", status=2)["skipped"][0]["why"]


def test_a_list_is_held_to_the_promise_before_any_build(relcon, tmp_path):
    script = 'export TORCH_CUDA_ARCH_LIST="8.0 9.0+PTX"'
    write(tmp_path, {"relcon.toml": '[targets.wheel]\ngpus = ["T4"]', "build.sh": script})
    [finding] = relcon.json("check", status=1)["findings"]
    assert (finding["rule"], finding["path"], finding["line"]) == ("gpu-unsupported", "build.sh", 1)


@pytest.mark.parametrize(
    ("codes", "warnings"), [("sm_90,compute_90", 0), ("sm_90", 1), ("sm_90a,compute_90a", 1)]
)
def test_only_plain_ptx_reaches_future_gpus(relcon, tmp_path, codes, warnings):
    artifact = shipping(tmp_path, codes)
    assert len(found(relcon, "no-forward-ptx", artifact)) == warnings
    assert relcon("check", artifact, "--strict", "--select", "no-forward-ptx").status == warnings


def test_ptx_in_a_few_containers_does_not_carry_the_others_forward(relcon, tmp_path):
    half = shipping(tmp_path, "sm_90a", "sm_90,compute_90")
    assert found(relcon, "no-forward-ptx", half) == []
    few = shipping(tmp_path, "sm_90", "sm_90", "sm_90,compute_90")
    [(_, message)] = found(relcon, "no-forward-ptx", few)
    assert message == "it has no PTX that a future GPU could compile in 2 of 3 containers"


def test_no_device_code_fails_only_where_some_was_meant(relcon, tmp_path):
    members = {"demo/libdemo.so": elf({".text": b"\xc3"})}
    plain, tagged = wheel(tmp_path, members), wheel(tmp_path, members, version="1.0+cu128")
    assert found(relcon, "no-device-code", plain)[0][0] == "warning"
    assert found(relcon, "no-device-code", plain, "--gpu", "T4", status=1)[0][0] == "error"
    assert found(relcon, "no-device-code", tagged, status=1)[0][0] == "error"
    write(tmp_path, {"relcon.toml": TARGET})
    [(_, message)] = found(relcon, "no-device-code", status=1)
    assert message == "it holds no device code (and 1 more file)"


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("sm_80,sm_90,compute_90", []),
        ("sm_80,sm_90a,compute_90", []),
        ("sm_80,compute_80", [("error", "lacks sm_90, compute_90, which the list asks for")]),
        ("sm_80,sm_90", [("error", "lacks compute_90, which the list asks for")]),
        (
            "sm_75,sm_80,sm_90,compute_90",
            [("warning", "ships sm_75, which the list does not ask for")],
        ),
    ],
)
def test_what_was_built_is_compared_with_what_was_asked(relcon, tmp_path, codes, expected):
    write(tmp_path, {"relcon.toml": TARGET, "build.sh": 'export CUDAARCHS="80-real;90"'})
    shipping(tmp_path, codes)
    status = int(any(severity == "error" for severity, _ in expected))
    assert found(relcon, "arch-not-shipped", status=status) == [
        (severity, f"it {message}") for severity, message in expected
    ]


def test_gpus_of_a_list_with_their_drivers(relcon):
    gpus = relcon.json("gpus", "sm_80,compute_80", "--cuda", "12.8")["gpus"]
    verdicts = {gpu["name"]: (gpu["capability"], gpu["runs"], gpu["min_driver"]) for gpu in gpus}
    assert verdicts["T4"] == ("7.5", "none", None)
    assert verdicts["A10G"] == ("8.6", "native", "525.60.13")
    assert verdicts["H100"] == ("9.0", "jit", "570.26")
    assert verdicts["B300"] == ("10.3", "jit", "575.51.03")


def test_gpus_of_a_real_library_fit_its_cpu(relcon, tmp_path):
    runs = {g["name"]: g["runs"] for g in relcon.json("gpus", compiled("sm_80"))["gpus"]}
    assert (runs["A100"], runs["H100"]) == ("native", "none")
    arm = write(tmp_path, {"arm.so": library("sm_87", cpu="aarch64")}) / "arm.so"
    runs = {gpu["name"]: gpu["runs"] for gpu in relcon.json("gpus", arm)["gpus"]}
    assert runs["Jetson Orin"] == "native"
    assert "RTX 3090" not in runs
