"""Rows that used the disk. Their memory limit decided their plan, and so their time."""

from gcnbench.base.units import format_bytes
from gcnbench.results.record import Result

ON_DISK = "on disk"
SAME_LIMIT = 1.05  # `limits.memory=auto` wavers by less than this on an idle machine


def disk_marks(series: list[Result]) -> dict[int, str]:
    """By `id`, the mark of each row on disk. It names the memory limit if there are several.

    A row that failed before it could tell goes with a smaller case that used the disk.
    """
    spilled = [result for result in series if result.used_disk]
    limits: list[int] = []  # the lowest of each group
    for limit in sorted(result.limit_bytes or 0 for result in spilled):
        if not limits or limit > SAME_LIMIT * limits[-1]:
            limits.append(limit)

    def mark(result: Result) -> str:
        own = max((n for n in limits if n <= (result.limit_bytes or 0)), default=limits[0])
        return ON_DISK + f" within {format_bytes(own)}" * (len(limits) > 1)

    def follows(result: Result) -> bool:
        smaller = (r.nodes <= result.nodes and r.edges <= result.edges for r in spilled)
        return result.status != "ok" and any(smaller)

    return {id(result): mark(result) for result in series if result.used_disk or follows(result)}


def same_room(a: Result, b: Result) -> bool:
    """Whether two rows were allowed the same memory and disk."""
    low, high = sorted(result.limit_bytes or 0 for result in (a, b))
    asked = [[r.config.get("limits", {}).get(key) for key in ("memory", "disk")] for r in (a, b)]
    return asked[0] == asked[1] and (not low or high <= SAME_LIMIT * low)
