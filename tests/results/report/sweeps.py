"""Made-up results that the tests of pages and of figures share."""

from tests.helpers import made_up


def grid():
    for density in 2, 8:
        for engine, slowness in ("fused", 1), ("torch", 8):
            for nodes in 1000, 10_000:
                yield made_up(nodes, nodes * density, slowness * nodes * 1e-6, engine=engine)
    yield made_up(100_000, 200_000, engine="torch", status="oom", phase="train")
    yield made_up(100_000, 800_000, engine="torch", status="skipped")
