import sys

import pytest

from nsim_jax import memory
from nsim_jax.errors import TooLargeError


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_parent_groups_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/job/step\n")
    for group, limit in (("job", 2**28), ("job/step", "max")):
        for name, text in {"max": limit, "current": 2**27, "stat": f"inactive_file {2**26}"}.items():
            (tmp_path / group / f"memory.{name}").write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    assert memory.memory_at_hand() == 3 * 2**26
    with pytest.raises(TooLargeError, match=r"The job needs about 2\.0 GiB .* 0\.2 GiB is at hand\. Shrink it"):
        memory.require_memory(2**31, "The job", "Shrink it.")
