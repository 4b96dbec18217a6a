import pytest

from gcnbench.base import resources
from tests.helpers import MIB

LAYOUTS = {
    "v2, limited by a parent": {
        "proc/self/cgroup": "0::/pod/box",
        "sys/fs/cgroup/pod/box/memory.max": "max",
        "sys/fs/cgroup/pod/box/cpu.max": "max 100000",
        "sys/fs/cgroup/pod/memory.max": 1000 * MIB,
        "sys/fs/cgroup/pod/memory.current": 500 * MIB,
        "sys/fs/cgroup/pod/memory.stat": f"anon 1\ninactive_file {300 * MIB}",
        "sys/fs/cgroup/pod/cpu.max": "150000 100000",
    },
    "v2, throttled below its maximum": {
        "proc/self/cgroup": "0::/box",
        "sys/fs/cgroup/box/memory.max": 4000 * MIB,
        "sys/fs/cgroup/box/memory.high": 1000 * MIB,
        "sys/fs/cgroup/box/memory.current": 200 * MIB,
        "sys/fs/cgroup/box/cpu.max": "100000 100000",
    },
    "v1, mounted at the container's own group": {
        "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": 1000 * MIB,
        "sys/fs/cgroup/memory/memory.usage_in_bytes": 500 * MIB,
        "sys/fs/cgroup/memory/memory.stat": f"total_active_file {300 * MIB}",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": 50000,
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": 100000,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_container_limits_set_the_defaults(layout, tmp_path):
    for name, content in LAYOUTS[layout].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert resources.usable_cores(tmp_path) == 1
    assert resources.total_memory(tmp_path) == 1000 * MIB
    assert resources.available_memory(tmp_path) == 720 * MIB
    assert resources.memory_room(tmp_path) == (720 - 384) * MIB


@pytest.mark.parametrize(
    ("asked", "ranks", "enforced"),
    [(None, 1, 1000), (4096, 1, 1000), (100, 1, 100), (None, 2, 308), (1, 4, 1), (None, 5, 50)],
)
def test_a_limit_is_lowered_until_all_ranks_fit_with_their_baselines(asked, ranks, enforced):
    assert resources.memory_limit(asked and asked * MIB, ranks, 1000 * MIB) == enforced * MIB
