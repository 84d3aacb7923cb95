"""Pruned and shrunk libraries on a real GPU. Opt in with `pytest -m gpu`."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.fatbins import compiled
from support.nvcc import gencode, nvcc
from support.tools import need

pytestmark = pytest.mark.gpu

NO_CODE = (209, 500)
"""No kernel image; or, after a device link, symbol not found."""
COUNT = 1000

KERNEL = """
#include <cstdio>
__global__ void sum_squares(unsigned long long* out) {
#ifdef __CUDA_ARCH__
  atomicAdd(out, 1ull * threadIdx.x * threadIdx.x);
  out[1] = __CUDA_ARCH__ / 10;
#endif
}
extern "C" void run(int count) {
  unsigned long long *device, host[2] = {};
  cudaMalloc(&device, sizeof host);
  cudaMemset(device, 0, sizeof host);
  sum_squares<<<1, count>>>(device);
  int error = cudaGetLastError();
  cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
  printf("%d %llu %llu", error, host[0], host[1]);
}
"""


@pytest.fixture(scope="module")
def number():
    """This machine's GPU, as archs spell it."""
    query = [need("nvidia-smi"), "--id=0", "--query-gpu=compute_cap", "--format=csv,noheader"]
    found = int(subprocess.check_output(query, text=True).strip().replace(".", ""))
    if found < 80:
        pytest.skip("the GPU must be newer than the PTX that it is to compile")
    return found


@pytest.fixture(scope="module", params=["-rdc=false", "-rdc=true", "--compress-mode=size", "-O3"])
def built(request, tmp_path_factory, number):
    folder = tmp_path_factory.mktemp("gpu")
    (folder / "squares.cu").write_text(KERNEL)
    flags = [*gencode(f"sm_75,compute_75,sm_{number}"), request.param]
    nvcc(folder, *flags, "-shared", "-Xcompiler=-fPIC", "squares.cu", "-o", "libsquares.so")
    return folder / "libsquares.so"


def run(path, loading):
    """The error, the sum, and the arch of the code that ran."""
    script = f"import ctypes; ctypes.CDLL({str(path)!r}).run({COUNT})"
    settings = [f"CUDA_MODULE_LOADING={loading}", "CUDA_CACHE_DISABLE=1"]
    printed = subprocess.check_output(["env", *settings, sys.executable, "-c", script], text=True)
    return tuple(map(int, printed.split()))


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
@pytest.mark.parametrize(
    ("drop", "verdict"),
    [("75", "native"), ("sm_75,sm_{}", "jit"), ("compute_75,sm_{}", "none"), ("75,{}", "none")],
)
def test_a_pruned_library_runs_as_relcon_says(
    relcon, tmp_path, built, number, drop, verdict, loading
):
    pruned = tmp_path / "libpruned.so"
    relcon.json("prune", built, "--drop", drop.format(number), "-o", pruned, "--force")

    [gpu] = relcon.json("gpus", pruned, "--gpu", f"sm_{number}")["gpus"]
    squares = sum(value**2 for value in range(COUNT))
    outcomes = {
        "native": [(0, squares, number)],
        "jit": [(0, squares, 75)],
        "none": [(error, 0, 0) for error in NO_CODE],
    }
    assert run(pruned, loading) in outcomes[verdict]
    assert gpu["runs"] == verdict


def test_a_gpu_that_falls_back_on_a_stub_computes_nothing_and_is_named(relcon, tmp_path, number):
    guarded = KERNEL.replace("#ifdef __CUDA_ARCH__", f"#if __CUDA_ARCH__ >= {number}0")
    built = compiled(f"sm_75,compute_75,sm_{number}", "--cudart=static", source=guarded)
    flags = "--drop", f"sm_{number}", "--gpu", f"sm_{number}", "-o", tmp_path / "libpruned.so"

    refused = relcon.json("prune", built, *flags, status=1)
    relcon.json("prune", built, *flags, "--force")

    assert f"sm_{number}" in refused["gpus_lost"]
    assert run(built, "LAZY")[1] > 0
    assert run(tmp_path / "libpruned.so", "LAZY") == (0, 0, 0)


TRANSFORM = """
#include <complex>
#include <cstdio>
#include <dlfcn.h>
// Prints the largest error of a transform, against the definition; or -1 if cuFFT fails.
int main(int, char** argv) {
  void* cufft = dlopen(argv[1], RTLD_NOW);
  if (!cufft) return fputs(dlerror(), stderr), 1;
  auto make = (int (*)(int*, int, int, int))dlsym(cufft, "cufftPlan1d");
  auto execute = (int (*)(int, void*, void*, int))dlsym(cufft, "cufftExecC2C");
  int size = atoi(argv[2]), plan;
  std::complex<float> in[1024], out[1024], *device;
  for (int i = 0; i < size; ++i) in[i] = {sinf(i * i), cosf(3 * i)};
  cudaMalloc(&device, sizeof in);
  cudaMemcpy(device, in, sizeof in, cudaMemcpyHostToDevice);
  if (make(&plan, size, 0x29, 1) || execute(plan, device, device, -1)) return puts("-1"), 0;
  cudaMemcpy(out, device, sizeof out, cudaMemcpyDeviceToHost);
  double worst = 0;
  for (int k = 0; k < size; ++k) {
    std::complex<double> sum = 0;
    for (int i = 0; i < size; ++i)
      sum += std::complex<double>(in[i]) * std::polar(1.0, -2 * M_PI * i * k / size);
    worst = fmax(worst, std::abs(sum - std::complex<double>(out[k])));
  }
  printf("%g", worst);
}
"""


def installed(package, library):
    packages = importlib.metadata.distributions(name=package)
    libraries = (file for one in packages for file in one.files if library in file.name)
    return next(libraries, None) or pytest.skip(f"the {package} package is not installed")


@pytest.mark.parametrize("is_kept", [True, False], ids=["keep", "drop 75"])
def test_pruned_cufft_transforms_rightly_unless_relcon_names_the_gpu(
    relcon, tmp_path, number, is_kept
):
    """cuFFT serves newer GPUs mostly from compute_75 and lto_75."""
    cufft = installed("nvidia-cufft", "libcufft.so")
    original, pruned = cufft.locate(), tmp_path / cufft.name
    cut = f"--keep={number}" if is_kept else "--drop=75,lto_75"
    result = relcon.json("prune", original, cut, f"--gpu=sm_{number}", "--force", "-o", pruned)

    program = compiled(f"sm_{number}", "-ldl", output="transform", source=TRANSFORM)
    command = ["env", f"LD_LIBRARY_PATH={original.parent}", "CUDA_CACHE_DISABLE=1", program, pruned]
    runs = [subprocess.run([*command, size], capture_output=True) for size in ("256", "131")]
    errors = [float(run.stdout or -1) for run in runs]

    assert result["files"][0]["bytes_cut"] > 10**7
    assert all(0 <= error < 1e-3 for error in errors) == is_kept, (errors, runs)
    assert (f"sm_{number}" in result["gpus_lost"]) != is_kept


WORK = Path(__file__).parents[1] / "data/gpu_work.py"
LIBRARIES = {
    "bitsandbytes": ("bitsandbytes", "libbitsandbytes_cuda130.so"),
    "nccl": ("nvidia-nccl-cu13", "libnccl.so"),
    "torch": ("torch", "libtorch_cuda.so"),
}


def work(name, library, site, loading="LAZY"):
    """Return the digests of what the library computes with JIT off, or else the error."""
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")])
    settings = [f"PYTHONPATH={path}", f"CUDA_MODULE_LOADING={loading}", "CUDA_CACHE_DISABLE=1"]
    settings += ["CUDA_DISABLE_PTX_JIT=1", "CUDA_DISABLE_JIT=1"]
    command = ["env", *settings, sys.executable, WORK, name, library.resolve()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.stderr if done.returncode else done.stdout.splitlines()


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_shrunk_public_library_gives_the_same_bits(relcon, tmp_path, number, name):
    file, site = installed(*LIBRARIES[name]), tmp_path / "site"
    original, copy = Path(file.locate()), site / file
    before = work(name, original, tmp_path)
    assert isinstance(before, list), before
    for package in {"torch", "nvidia", file.parts[0]}:
        owner = file.dist if package == file.parts[0] else importlib.metadata.distribution("torch")
        shutil.copytree(owner.locate_file(package), site / package, copy_function=os.symlink)
    copy.unlink()
    held = [row["arch"] for row in relcon.json("inspect", original)["archs"]]
    own = [arch for arch in held if arch.rstrip("af") == f"sm_{number}"]
    others = [arch for arch in held if arch.startswith("sm_") and arch not in own]

    for flags in ([], ["--best", "--strip", "--drop", ",".join(others)]):
        relcon.json("shrink", original, "--driver=580.65.06", *flags, "-o", copy)
        assert [work(name, copy, site, loading) for loading in ("LAZY", "EAGER")] == [before] * 2
    assert copy.stat().st_size < original.stat().st_size / 2

    # Without the GPU's SASS the work must fail, or it would prove nothing.
    relcon.json("prune", original, "--drop", ",".join(own), "--force", "-o", copy)
    assert work(name, copy, site) != before
