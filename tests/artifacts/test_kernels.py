import lz4.block
import pytest

from relcon.artifacts.breakdown import HOST, OVERHEAD, SHARED, breakdown, fold
from relcon.artifacts.inspection import inspect
from relcon.artifacts.symbols import demangle, distinct_labels, family_name, template_name
from relcon.gpu.arch import spell
from support.fatbins import compiled, container, cubin, elf, entry, library, noise, wheel
from support.repos import write

CODES = "sm_80,sm_90a,compute_100,sm_100f"


def sizes(rows):
    return {row.name: row.size for row in rows}


def assert_children_add_up(row):
    if children := row.children:
        assert sum(child.size for child in children) == row.size
        assert sum(child.packed_size for child in children) == row.packed_size
    for child in children:
        assert child.size >= 0
        assert_children_add_up(child)


@pytest.fixture
def demo(tmp_path):
    members = {"demo/libdemo.so": compiled(CODES).read_bytes(), "demo/k.cubin": cubin(75)}
    return inspect(wheel(tmp_path, members), kernels=True)


def test_nvcc_gives_the_archs_it_was_asked_for():
    found = inspect(compiled(CODES))
    assert spell(found.archs) == CODES
    [fatbin] = [part for part in found.files[0].sections if part.name == ".nv_fatbin"]
    assert sum(code.size for code in found.archs.values()) == fatbin.size - 16
    compressed = [str(arch) for arch, code in found.archs.items() if not code.uncompressed_size]
    assert compressed == ["compute_100"]
    assert (found.has_kernels, fatbin.kernels) == (False, ())


def test_templates_are_grouped_and_open_into_their_instances(demo):
    rows = {row.name: row for row in breakdown(demo, "kernel")}
    assert set(rows) == {"demo::scale", "fill", "kernel", SHARED}
    assert (rows["demo::scale"].entries, rows["fill"].entries) == (8, 4)
    assert set(sizes(rows["demo::scale"].children)) == {
        "void demo::scale<float>(float*, float)",
        "void demo::scale<double>(double*, double)",
    }
    device_code = [*demo.archs.values(), *demo.bare_cubins.values()]
    assert sum(sizes(rows.values()).values()) == sum(code.size for code in device_code)


@pytest.mark.parametrize("by", ["arch", "file", "section"])
def test_rows_add_up_at_every_level(demo, by):
    rows = breakdown(demo, by)
    assert sum(row.packed_size for row in rows) == demo.size
    assert sum(row.size for row in rows) == demo.expanded_size
    for row in fold(rows, 2):
        assert_children_add_up(row)


def test_archs_keep_their_order_and_the_rest_follows(demo):
    assert list(sizes(breakdown(demo, "arch"))) == [*CODES.split(","), "bare sm_75", HOST, OVERHEAD]


def test_the_tail_folds_into_one_row(demo):
    rows = breakdown(demo, "file")
    assert list(sizes(fold(rows, 1))) == ["demo/libdemo.so", "[5 others]"]
    assert fold(rows, len(rows) - 1) == rows


def test_cubins_that_nvcc_compressed_are_read_too():
    found = inspect(
        compiled(
            "sm_80,lto_80",
            "-lineinfo",
            "--compress-mode=size",
            "-fatbin",
            "-rdc=true",
            output="demo.fatbin",
        ),
        kernels=True,
    )
    assert spell(found.archs) == "sm_80,lto_80"
    sass = next(iter(found.archs.values()))
    assert (sass.uncompressed_size, sass.debug_size) == (0, sass.size)
    assert set(sizes(breakdown(found, "kernel"))) == {"demo::scale", "fill", SHARED}


def test_a_kernel_owns_its_sections_and_its_share_of_a_compressed_entry(tmp_path):
    code = cubin(
        80, {".text._Z1av": bytes(6000), ".nv.info._Z1av": bytes(2000), ".text.b": bytes(4000)}
    )
    squeezed = lz4.block.compress(code, store_size=False)
    content = library(
        container(entry("sm_80", code), entry("sm_86", squeezed, flags=0x2000, expanded=len(code)))
    )
    found = inspect(write(tmp_path, {"liba.so": content}) / "liba.so", kernels=True)
    plain, packed = (sizes(row.children[0].children) for row in breakdown(found, "arch")[:2])
    assert (plain["a"], plain["b"]) == (8000, 4000)
    assert packed["a"] == pytest.approx(len(squeezed) * 8000 / len(code), abs=8)


def test_ptx_is_split_at_its_functions(tmp_path):
    helper = b"\n.func  (.param .b32 r) _Z6helperv()\n{\n\tret;\n}"
    kernel = b"\n.visible .entry run(\n\t.param .u64 p\n)\n{\n\t{\n\tcall;\n\t}\n}"
    text = b".target sm_80\n.func _Z8declaredv();" + helper + kernel
    content = container(entry("compute_80", text + b"\n" * (-len(text) % 8)))
    found = inspect(write(tmp_path, {"a.fatbin": content}) / "a.fatbin", kernels=True)
    rows = sizes(breakdown(found, "kernel"))
    assert rows.pop(SHARED) > 64
    assert rows == {"helper": len(helper), "run": len(kernel)}


def test_a_corrupt_payload_is_named(relcon, tmp_path):
    content = elf({".nv_fatbin": container(entry("sm_90", noise(99), flags=0x8000, expanded=999))})
    write(tmp_path, {"liba.so": content})
    assert "the sm_90 entry at byte 80: " in relcon.refuses("inspect", "liba.so", "--by", "kernel")


@pytest.mark.parametrize(
    ("symbol", "name", "template"),
    [
        ("_ZN2ns4gemmIfLi8EEEvPT_", "void ns::gemm<float, 8>(float*)", "ns::gemm"),
        (
            "_ZN12_GLOBAL__N_14fillEv",
            "(anonymous namespace)::fill()",
            "(anonymous namespace)::fill",
        ),
        ("_ZNK3BoxIiE3getEv", "Box<int>::get() const", "Box::get"),
        ("_Z3foov@LIB_1", "foo()@LIB_1", "foo@LIB_1"),
        ("i", "i", "i"),
        ("_Znot-mangled", "_Znot-mangled", "_Znot-mangled"),
    ],
)
def test_names(symbol, name, template):
    assert demangle(symbol) == name
    assert template_name(name) == template


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("void cutlass::run<on90<ns::Fwd<a<1, 2>, 3> > >(Params)", "cutlass::run<on90<ns::Fwd>>"),
        ("void ns::gemm<Tile<8>, 4>(float*)", "ns::gemm"),
        ("void scale<float>(float*)", "scale"),
    ],
)
def test_kernels_behind_one_launcher_are_told_apart(name, family):
    assert family_name(name) == family


def test_long_names_show_where_they_differ():
    names = [f"gemm<{'a' * 200}, {m}, {'b' * 200}, {n}>" for m in (64, 96) for n in (1, 2)]
    names += [f"scan<{'c' * 200}, {kind}, {'d' * 200}>" for kind in ("half", "float")]

    labels = distinct_labels([*names, "short"], 40)

    assert len(set(labels.values())) == 7
    assert max(map(len, labels.values())) == 40
    assert (labels["short"], "half" in labels[names[4]]) == ("short", True)


def test_a_kernel_that_several_sources_compile_is_shown(relcon, tmp_path):
    def source(*names):
        return container(entry("sm_90", cubin(90, {f".text.{n}": noise(1000) for n in names})))

    (tmp_path / "liba.so").write_bytes(library(source("both", "one"), *[source("both")] * 2))

    rows = relcon.json("inspect", "liba.so", "--by", "kernel")["rows"]

    repeated = {row["name"]: row["repeated_bytes"] for row in rows if row["entries"]}
    assert repeated == {"both": 2000, "one": 0}
    assert "repeats kernels" in relcon("inspect", "liba.so", "--by", "kernel").out
