import json
import struct

import pytest
import zstandard

from support.fatbins import compiled, container, cubin, entry, library, pe, wheel
from support.repos import write


def sass(number, cuda=(12, 9), zstd=False):
    """An entry whose cubin names its toolkit in the header, as those before CUDA 13 do."""
    data = bytearray(cubin(number, abi=7))
    data[20] = cuda[0] * 10 + cuda[1]
    if zstd:
        return entry(f"sm_{number}", zstandard.compress(data), flags=0x8000, expanded=len(data))
    return entry(f"sm_{number}", bytes(data))


def ptx(number, version):
    data = bytearray(entry(f"compute_{number}"))
    struct.pack_into("<HH", data, 24, *reversed(version))
    return bytes(data)


def shipping(folder, *entries, **options):
    return wheel(folder, {"demo/libdemo.so": library(container(*entries))}, **options)


def drivers(relcon, artifact):
    report = relcon.json("gpus", artifact)
    return report["cuda"], {gpu["name"]: gpu["min_driver"] for gpu in report["gpus"]}


def found(relcon, *arguments, status=0):
    report = relcon.json("check", "--select", "driver-unsupported", *arguments, status=status)
    return [(finding["severity"], finding["message"]) for finding in report["findings"]]


def test_a_real_build_names_its_toolkit_and_jit_needs_that_toolkits_driver(relcon, tmp_path):
    artifact = compiled("sm_80,compute_80")
    cuda, by_gpu = drivers(relcon, artifact)
    assert cuda.startswith("13.")
    assert (by_gpu["T4"], by_gpu["A100"]) == (None, "580")
    [(severity, message)] = found(relcon, artifact, "--gpu", "H100", "--strict", status=1)
    assert (severity, message.split(" ")[:2]) == ("warning", ["H100", "needs"])
    assert found(relcon, artifact, "--gpu", "A100", "--driver", "570", status=1) == [
        ("error", "A100 needs driver 580, but 570 is promised")
    ]


@pytest.mark.parametrize(
    ("entries", "cuda", "a100", "h100"),
    [
        ([sass(80), sass(90), ptx(90, (8, 8))], "12.9", "525.60.13", "525.60.13"),
        ([sass(80), ptx(80, (8, 8))], "12.9", "525.60.13", "575.51.03"),
        ([sass(80, zstd=True), sass(90)], "12.9", "550.54.14", "525.60.13"),
        ([sass(80, (11, 8)), sass(90, (11, 8))], "11.8", "450.80.02", "520.61.05"),
        ([ptx(80, (8, 5))], "12.6", "560.28.03", "560.28.03"),
        ([sass(80, (12, 5)), ptx(80, (8, 5))], "12.5", "525.60.13", "555.42.02"),
        ([sass(80, (13, 9)), ptx(80, (9, 9))], "13.9", "580", None),
    ],
)
def test_each_gpu_needs_the_driver_of_the_code_that_it_loads(
    relcon, tmp_path, entries, cuda, a100, h100
):
    toolkit, by_gpu = drivers(relcon, shipping(tmp_path, *entries))
    assert (toolkit, by_gpu["A100"], by_gpu["H100"]) == (cuda, a100, h100)


def test_windows_has_drivers_of_its_own(relcon, tmp_path):
    dll = pe({".nv_fatb": container(sass(80), ptx(80, (8, 8)))})
    _, by_gpu = drivers(relcon, write(tmp_path, {"k.dll": dll}) / "k.dll")
    assert (by_gpu["A100"], by_gpu["H100"]) == ("527.41", "576.02")


def test_libraries_for_several_toolkits_are_alternatives(relcon, tmp_path):
    members = {
        "demo/libdemo_cuda118.so": library(container(sass(70, (11, 8)), sass(80, (11, 8)))),
        "demo/libdemo_cuda129.so": library(container(sass(80), sass(100))),
    }
    gpus = relcon.json("gpus", wheel(tmp_path, members), "--gpu", "V100,A100,B200")["gpus"]
    assert [gpu["runs"] for gpu in gpus] == ["native"] * 3
    assert [gpu["min_driver"] for gpu in gpus] == ["450.80.02", "450.80.02", "570.26"]


@pytest.mark.parametrize(
    ("old", "new", "extra", "v100"),
    [
        ("sm70/", "sm75/", "sm75/", "native"),
        ("cu11/", "cu12/", "cu12/", "native"),
        ("sm70/", "sm75/", "", "partial"),
        ("sm70_", "sm75_", "sm75_", "partial"),
    ],
)
def test_a_folder_is_an_alternative_with_all_that_it_holds(relcon, tmp_path, old, new, extra, v100):
    members = {f"demo/{old}ops.so": library("sm_70"), f"demo/{new}ops.so": library("sm_75")}
    members[f"demo/{extra}mma.so"] = library("sm_75")
    gpus = relcon.json("gpus", wheel(tmp_path, members), "--gpu", "V100,T4,A100")["gpus"]
    assert [gpu["runs"] for gpu in gpus] == [v100, "native", "none"]


def test_a_gpu_needs_the_driver_of_the_folder_that_it_loads(relcon, tmp_path):
    members = {
        "demo/sm80/ops.so": library(container(sass(80))),
        "demo/sm86/ops.so": library(container(sass(86), ptx(86, (8, 8)))),
    }
    cut = ("prune", wheel(tmp_path, members), "--drop", "sm_86", "-o", "out.whl")

    refused = relcon.json(*cut, "--gpu", "A10G", "--driver", "535", status=1)

    assert refused["refusal"] == "A10G would need driver 575.51.03, and 535 was promised"
    assert relcon.json(*cut, "--gpu", "A100", "--driver", "535")["written"]
    assert found(relcon, "out.whl", "--gpu", "A10G", "--driver", "535", status=1)


def test_a_promise_is_a_branch_or_an_exact_version(relcon, tmp_path):
    artifact = shipping(tmp_path, sass(80, zstd=True))
    assert found(relcon, artifact, "--driver", "550") == []
    assert found(relcon, artifact, "--driver", "550.54.14") == []
    for too_old in ("535", "550.40.07"):
        [(severity, message)] = found(relcon, artifact, "--driver", too_old, status=1)
        assert severity == "error"
        assert message.endswith(f"need driver 550.54.14, but {too_old} is promised")
    assert "not a driver version" in relcon.refuses("check", artifact, "--driver", "12.8")


def test_a_gpu_newer_than_the_promise_is_held_to_its_own_first_driver(relcon, tmp_path):
    config = '[targets.w]\nartifacts = ["*.whl"]\ndriver = 535\ngpus = ["A100", "B200"]'
    write(tmp_path, {"relcon.toml": config})
    shipping(tmp_path, sass(80), sass(100))
    assert found(relcon) == []
    shipping(tmp_path, sass(80), ptx(80, (8, 8)))
    assert found(relcon, status=1) == [
        ("error", "B200 needs driver 575.51.03, but 535 is promised")
    ]


def test_what_the_tables_or_the_bytes_lack_is_not_passed(relcon, tmp_path):
    newer = shipping(tmp_path, ptx(80, (9, 9)))
    assert found(relcon, newer, "--driver", "580", status=1)[0][0] == "error"
    assert found(relcon, newer, "--driver", "700", status=2) == []
    assert found(relcon, shipping(tmp_path, "sm_80"), "--driver", "535", status=2) == []


def test_with_no_promise_only_a_driver_beyond_the_major_is_a_warning(relcon, tmp_path):
    assert found(relcon, shipping(tmp_path, sass(80), sass(90), ptx(90, (8, 7)))) == []
    [(severity, message)] = found(relcon, shipping(tmp_path, sass(90, zstd=True)))
    assert (severity, message) == (
        "warning",
        "H100, H200 need driver 550.54.14, though CUDA 12 runs from 525.60.13",
    )


def test_a_promised_gpu_whose_drivers_have_ended(relcon, tmp_path):
    artifact = shipping(tmp_path, ptx(35, (7, 8)))
    assert drivers(relcon, artifact)[1]["K80"] is None
    error = found(relcon, artifact, "--gpu", "K80", status=1)[0]
    assert error == ("error", "K80 needs driver 520.61.05, but its drivers end at 470")


def test_a_driver_raised_since_the_baseline(relcon, tmp_path):
    saved = relcon.json("inspect", shipping(tmp_path / "old", sass(90, (11, 8))))
    write(tmp_path, {"old.json": json.dumps(saved)})
    new = shipping(tmp_path, sass(90))
    assert found(relcon, new, "--baseline", "old.json") == [
        ("warning", "H100, H200 need driver 525.60.13, where the baseline ran on 520.61.05")
    ]
    diff = relcon.json("diff", "old.json", new)
    assert (diff["old_cuda"], diff["new_cuda"]) == ("11.8", "12.9")
    assert diff["drivers_raised"][0]["new_driver"] == "525.60.13"


def test_a_baseline_saved_without_toolkits_opens_and_raises_nothing(relcon, tmp_path):
    saved = relcon("inspect", shipping(tmp_path / "old", sass(90, (11, 8))), "--format=json").out
    older = json.loads(saved, object_hook=lambda o: {k: v for k, v in o.items() if k != "cuda"})
    write(tmp_path, {"old.json": json.dumps(older)})
    diff = relcon.json("diff", "old.json", shipping(tmp_path, sass(90)))
    assert (diff["old_cuda"], diff["drivers_raised"], diff["gpus_lost"]) == (None, [], [])


def test_a_list_is_held_to_the_promise_before_any_build(relcon, tmp_path):
    config = '[targets.w]\ncuda = "12.8"\ndriver = "535.104.05"\ngpus = ["A100", "H100"]'
    write(tmp_path, {"relcon.toml": config, "build.sh": 'export TORCH_CUDA_ARCH_LIST="8.0+PTX"'})
    assert found(relcon, status=1) == [
        ("error", "H100 needs driver 570.26, but 535.104.05 is promised")
    ]
