import itertools
import random
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relcon.artifacts.model import Code, ContainerGroup, File, Inspection, Section
from relcon.config.model import Config, Target
from relcon.gpu.arch import Arch, parse_codes, spell
from relcon.gpu.facts import Facts
from relcon.project import Project
from relcon.shrink.levers import remainder
from relcon.shrink.planner import CutPlanner
from relcon.shrink.prediction import Saving, codes_cut
from support import fatbins

PROJECT = Project(Path(), Config(), Facts())
MB = 10**6
HOST = 5 * MB


def binary(*containers, path="demo/libdemo.so", section=".nv_fatbin", weigh=lambda arch: MB):
    """A stored file in which each entry weighs a megabyte, beside five of host code."""
    sets = [parse_codes(codes) for codes in containers]
    counts = {arch: sum(arch in held for held in sets) for arch in sorted(set().union(*sets))}
    codes = tuple(Code(arch, n, n * weigh(arch), n * weigh(arch)) for arch, n in counts.items())
    size = sum(code.size for code in codes)
    sections = (Section(".text", HOST, HOST), Section(section, size, size, codes))
    counted, stock = Counter(sets), section != ".nv_fatbin"
    groups = tuple(
        ContainerGroup(held, n, tuple(Code(a, n, n * weigh(a), n * weigh(a)) for a in held), stock)
        for held, n in counted.items()
    )
    loadable = ((frozenset(counts), 1),) if stock else tuple(counted.items())
    fields = {"sections": sections, "loadable": loadable, "container_groups": groups}
    return File(path, "library", HOST + size, HOST + size, "x86_64", **fields)


def artifact(*files, name="demo-1.0.whl"):
    return Inspection(Path(name), "zip", sum(file.size for file in files), files, is_saved=True)


def saving(found, megabytes, gpus=(), **options):
    planner = CutPlanner(PROJECT, Target(gpus=gpus), found, **options)
    return planner.solve(found.size - megabytes * MB)


def names(gpus):
    return [gpu.name for gpu in gpus]


EVERYTHING = artifact(binary("7.0+PTX,7.5+PTX,8.0+PTX,8.6+PTX,9.0+PTX"))
IDLE_PTX = "compute_70,compute_75,compute_80,compute_86"


@pytest.mark.parametrize(
    ("megabytes", "kept", "price"),
    [
        (1, "sm_70,sm_75,sm_80,sm_86,sm_90,compute_90", "no GPU is affected"),
        (4, "sm_70,sm_75,sm_80,sm_86,sm_90,compute_90", "no GPU is affected"),
        (5, "sm_70,sm_80,sm_86,sm_90,compute_90", "older code on T4, RTX 2080"),
        (6, "sm_70,sm_80,sm_90,compute_90", "older code on T4, RTX 2080, A10G"),
        (7, "compute_70,sm_80,sm_90", "JIT on V100, TITAN V, T4, RTX 2080; older code on"),
        (9, "compute_70", "JIT on V100"),
    ],
)
def test_harm_rises_from_idle_ptx_through_older_sass_to_jit(megabytes, kept, price):
    best = saving(EVERYTHING, megabytes).plans[0]

    assert spell(set(EVERYTHING.archs) - set(best.drop)) == kept
    assert best.impact.summary.startswith(price)
    assert best.size == HOST + MB * len(kept.split(","))


def test_the_oldest_gpus_are_lost_first_and_forward_ptx_stays_while_it_can():
    found = artifact(binary("sm_60,sm_70,sm_80,sm_90,compute_90"))

    jit, lost = saving(found, 1).plans[0], saving(found, 2).plans[0]

    assert (spell(jit.drop), names(jit.impact.to_jit)) == ("sm_90", ["H100", "H200"])
    assert spell(lost.drop) == "sm_60,sm_90"
    assert names(lost.gpus_lost) == ["P100", "GTX 1080", "P4", "P40"]
    assert not lost.impact.loses_forward_ptx


def test_the_newest_card_is_not_saved_at_the_price_of_many():
    sizes = {75: 3, 80: 5, 90: 5, 120: 8}
    found = artifact(binary("75,80,90,120", weigh=lambda arch: MB * sizes[arch.number]))

    assert spell(saving(found, 3).plans[0].drop) == "sm_75"
    assert spell(saving(found, 13).plans[0].drop) == "sm_90,sm_120"


def test_ptx_that_only_future_gpus_need_is_not_idle():
    found = artifact(binary("sm_75,sm_80,sm_86,sm_90,sm_100,sm_120,compute_120"))

    assert spell(saving(found, 1).plans[0].drop) == "sm_86"
    assert (
        CutPlanner(PROJECT, Target(), found).plan(parse_codes("compute_120")).impact.summary
        == "loses future GPUs"
    )


def test_a_promised_gpu_is_never_lost():
    found = artifact(binary("sm_60,sm_70,sm_80,sm_90"))

    plans = saving(found, 2, gpus=("P100",)).plans

    assert spell(plans[0].drop) == "sm_70,sm_90"
    assert len(plans) > 1
    assert not any("P100" in names(plan.gpus_lost) for plan in plans)


def test_when_nothing_fits_the_closest_plan_says_what_holds_the_rest():
    found = artifact(binary("sm_60,sm_70,sm_80"), binary("sm_80", path="demo/libcublas.so.12"))

    fit = saving(found, 2, gpus=("P100", "A100"))

    assert (fit.plans, spell(fit.closest.drop)) == ((), "sm_70")
    assert dict(remainder(found, found.files[:1], fit.closest.drop)) == {
        "host code and data": 2 * HOST,
        "code bundled in demo/libcublas.so.12": MB,
        "sm_60": MB,
        "sm_80": MB,
    }


def test_dropping_all_device_code_is_no_plan():
    fit = saving(artifact(binary("sm_80,sm_90")), 2)

    assert (fit.plans, spell(fit.closest.drop)) == ((), "sm_80")


def test_what_fits_already_needs_no_change():
    plans = saving(EVERYTHING, 0).plans

    assert [(spell(plan.drop), plan.estimate) for plan in plans] == [("", False), (IDLE_PTX, True)]


def test_each_container_is_judged_on_its_own():
    found = artifact(binary("sm_80,compute_80,sm_90,compute_90", "sm_80,compute_80", "sm_90a"))

    plan = CutPlanner(PROJECT, Target(), found).plan(parse_codes("compute_80"))

    assert names(plan.gpus_lost)[:2] == ["H100", "H200"]
    assert "compute_80" not in spell(saving(found, 1).plans[0].drop)


@pytest.mark.parametrize(
    ("path", "name", "counted"),
    [
        ("demo/lib/libcublasLt.so.12", "demo-1.0.whl", False),
        ("demo/cudnn_ops64_9.dll", "demo-1.0.whl", False),
        ("demo.libs/libother-0a1b2c3d.so.1", "demo-1.0.whl", False),
        ("demo.libs/libdemo_core-0a1b2c3d.so", "demo-1.0.whl", True),
        ("demo/libcublas_helpers.so", "demo-1.0.whl", True),
        ("nvidia/lib/libnccl.so.2", "nvidia_nccl_cu13-2.30.7.whl", True),
    ],
)
def test_bundled_libraries_are_no_saving(path, name, counted):
    found = artifact(binary("sm_80,sm_90"), binary("sm_80,sm_90", path=path), name=name)

    plan = CutPlanner(PROJECT, Target(), found).plan(parse_codes("sm_80"))

    assert found.size - plan.size == MB * (1 + counted)


def test_a_file_that_the_list_does_not_explain_was_built_with_another():
    found = artifact(binary("sm_80,sm_90"), binary("sm_60,sm_80", path="demo/libprebuilt.so"))

    plan = CutPlanner(PROJECT, Target(), found, parse_codes("80,90")).plan(parse_codes("80"))

    assert plan.raw_saving == MB


def test_a_stock_of_kernels_and_lto_are_never_offered():
    stock = ["compute_75", "compute_75", "sm_75", "sm_80,compute_80", "lto_75"]
    vendor = artifact(binary(*stock, path="libcufft.so", section=".ldata"), name="nvidia_cufft.whl")
    linked_in = artifact(binary(*stock, section=".ldata"))

    assert saving(vendor, 1).plans == ()
    [caveat] = CutPlanner(PROJECT, Target(), vendor).caveats()
    assert caveat.startswith("No plan drops sm_75, compute_75, lto_75, sm_80, compute_80: ")
    assert (
        CutPlanner(PROJECT, Target(), vendor).plan(parse_codes("compute_75")).raw_saving == 2 * MB
    )
    assert CutPlanner(PROJECT, Target(), linked_in).plan(parse_codes("compute_75")).raw_saving == 0
    assert saving(artifact(binary("sm_90,lto_90")), 1).plans == ()


def test_an_arch_newer_than_the_tables_is_not_taken_for_unused():
    found = artifact(binary("sm_90,sm_150"))

    assert names(CutPlanner(PROJECT, Target(), found).plan(parse_codes("150")).gpus_lost) == [
        "sm_150"
    ]


def test_a_dialect_with_no_lone_ptx_gets_plans_that_it_can_spell():
    found = artifact(binary("sm_80,sm_86,compute_86"))

    assert spell(saving(found, 1).plans[0].drop) == "sm_86"
    assert spell(saving(found, 1, ptx_needs_sass=True).plans[0].drop) == "sm_80"


def harm(plan):
    """Worked out from the plan alone, without the solver's wishes."""
    lost = sorted((gpu.number for gpu in plan.gpus_lost), reverse=True)
    return sum(number >= 75 for number in lost), len(lost), lost, plan.impact.loses_forward_ptx


POOL = ["sm_70", "sm_75", "sm_80", "sm_86", "sm_90a", "compute_70", "compute_86"]


@given(
    st.lists(st.sets(st.sampled_from(POOL), min_size=2), min_size=1, max_size=2),
    st.lists(st.integers(1, 9), min_size=len(POOL), max_size=len(POOL)),
    st.integers(1, 20),
)
def test_no_subset_that_fits_loses_less_than_the_best_plan(containers, weights, megabytes):
    weigh = {Arch.parse(code): MB * weight for code, weight in zip(POOL, weights, strict=True)}.get
    found = artifact(binary(*(",".join(codes) for codes in containers), weigh=weigh))
    plan_for = CutPlanner(PROJECT, Target(), found).plan
    subsets = (s for n in range(8) for s in itertools.combinations(found.archs, n))
    nobody = plan_for(found.archs).gpus_lost
    fitting = [
        plan
        for plan in map(plan_for, subsets)
        if plan.size <= found.size - megabytes * MB and plan.gpus_lost != nobody
    ]

    plans = saving(found, megabytes).plans

    assert [harm(plan) for plan in plans[:1]] == sorted(map(harm, fitting))[:1]
    assert [harm(plan) for plan in plans] == sorted(map(harm, plans))
    assert all(plan in fitting for plan in plans)


def test_over_forty_archs_in_forty_kinds_of_container_are_solved():
    """Their subsets are beyond any walk, so this ends only while the search stays narrow."""
    numbers = "50 52 60 61 70 75 80 86 89 90 90a 100 100a 100f 103 103a 103f 107 110 120 120a 120f"
    codes = [f"{kind}_{n}" for n in numbers.split() for kind in ("sm", "compute")]
    chance = random.Random(0)
    subsets = [",".join(chance.sample(codes, chance.randint(2, 12))) for _ in range(40)]
    found = artifact(binary(*[",".join(codes)] * 20, *subsets))

    best = CutPlanner(PROJECT, Target(gpus=("H100",)), found).solve(found.size // 2).plans[0]

    assert best.size <= found.size // 2
    assert "H100" not in names(best.gpus_lost)


@pytest.mark.parametrize(("megabytes", "dropped"), [(1, 4), (2, 8)])
def test_when_every_measured_plan_misses_the_search_goes_on(monkeypatch, megabytes, dropped):
    def a_quarter_when_measured(_, files, cut, *, exact=False):
        return Saving(sum(code.size for code in codes_cut(files, cut)) // (4 if exact else 1))

    monkeypatch.setattr("relcon.shrink.planner.saving", a_quarter_when_measured)
    found = artifact(binary("sm_50,sm_52,sm_60,sm_61,sm_70,sm_75,sm_80,sm_86,sm_89"))
    planner = CutPlanner(PROJECT, Target(), found)

    best, *_ = planner.solve(limit := found.size - megabytes * MB, exact=True).plans

    assert (best.size, len(best.drop)) == (limit, dropped)


def test_thor_under_its_old_number_is_no_gpu_of_an_x86_wheel(relcon, tmp_path):
    path = fatbins.wheel(tmp_path, {"demo/libdemo.so": fatbins.library("sm_90,sm_101")})
    assert relcon.json("fit", path, "--drop", "101")["plans"][0]["gpus_lost"] == []
