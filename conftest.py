import gc
import os
import time
from functools import lru_cache
from pathlib import Path

import jax
import matplotlib
import pytest

from bayesbandit.core import compiled

# A script, which `--doctest-modules` would fail to import.
collect_ignore = ["tests/released/make.py"]

matplotlib.use("Agg")

# Tracing makes many small objects, and each full collection walks all that is cached.
gc.set_threshold(50_000, 20, 50)

# Broadcasting that adds an axis in silence hides mistakes of shape.
jax.config.update("jax_numpy_rank_promotion", os.environ.get("JAX_NUMPY_RANK_PROMOTION", "raise"))
compiled.SETTINGS[jax.numpy_rank_promotion] = jax.numpy_rank_promotion.value

# Most of the tests' time is compilation, which these settings more than halve. They are set in the
# environment so that child processes get them too. XLA reads its flags at the first computation.
QUICK = {
    "xla_backend_optimization_level": 0,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}
flags = [f"--{name}={str(value).lower()}" for name, value in (compiled.OPTIONS | QUICK).items()]
if "XLA_FLAGS" not in os.environ:
    os.environ["XLA_FLAGS"] = " ".join(flags)
    compiled.OPTIONS.update(QUICK)
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
jax.config.update("jax_traceback_in_locations_limit", 0)

# A function takes its options when it is defined, so the library is imported only now.
from bayesbandit.live.engine import sharing  # noqa: E402

# The tests come back to many more kinds of agent than a program does.
sharing.shared = lru_cache(maxsize=512)(sharing.shared)

# The idle threads of XLA and of OpenBLAS spin, so parallel workers are quicker with a core each.
if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    worker = int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw"))
    workers = int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[worker::workers] or cores)


@pytest.fixture(scope="session", autouse=True)
def _share_compilations(tmp_path_factory):
    """Many tests compile the same steps, so a run's workers and child processes share a cache."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    cache = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder / "jax"))
    seconds = os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    jax.config.update("jax_compilation_cache_dir", cache)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", float(seconds))


@pytest.fixture(autouse=True)
def _free_compiled_code():
    """Each compiled kernel holds memory maps, and Linux ends a process that has 65,530."""
    began = time.perf_counter()
    yield
    maps = Path("/proc/self/maps")
    may_have_compiled = time.perf_counter() - began > 0.2  # counting the maps takes time too
    if may_have_compiled and maps.exists() and maps.read_bytes().count(b"\n") > 45_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def data_folder():
    if "BAYESBANDIT_DATA" not in os.environ:
        pytest.skip("needs real data: set BAYESBANDIT_DATA to the folder that holds it")
    return Path(os.environ["BAYESBANDIT_DATA"])


@pytest.fixture
def x64():
    """For tests of the inside, which the public functions run with 64-bit floats on."""
    with jax.enable_x64(True):
        yield
