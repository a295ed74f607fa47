"""Memory and CPU limits read from cgroup files."""

import pytest

import dpmm
from dpmm import _resources

CGROUPS = {
    "v2": ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "2000000"}),
    "v2 container": ("0::/", {"memory.max": "2000000"}),
    "v1": (
        "4:memory:/job\n0::/",
        {"memory/job/memory.limit_in_bytes": "2000000", "memory/memory.limit_in_bytes": "9" * 19},
    ),
    "v1 container": ("4:memory:/docker/unmounted", {"memory/memory.limit_in_bytes": "2000000"}),
}


@pytest.fixture
def create_cgroup(tmp_path, monkeypatch):
    def clear_caches():
        _resources.get_memory_limit.cache_clear()
        _resources._get_cpu_quota.cache_clear()

    def create_files(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        monkeypatch.setattr(_resources, "CGROUP_MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(_resources, "CGROUP_ROOT", tmp_path)
        clear_caches()

    yield create_files
    clear_caches()


@pytest.mark.parametrize("cgroup", CGROUPS.values(), ids=CGROUPS)
def test_memory_check_respects_cgroup(cgroup, create_cgroup):
    create_cgroup(*cgroup)
    assert _resources.get_memory_limit() == 2_000_000
    with pytest.raises(ValueError, match="memory available to this process"):
        dpmm.sample(dpmm.datasets.neal(), draws=100_000)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ("1:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_thread_count_respects_cgroup(membership, files, expected, create_cgroup, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    create_cgroup(membership, files)
    assert _resources.get_thread_count() == expected
