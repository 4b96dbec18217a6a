import pytest


@pytest.fixture(autouse=True)
def gpus(monkeypatch):
    """No GPU, until a test sets how many there are."""

    def set_count(count):
        monkeypatch.setattr("gcnbench.harness.runner.planning.gpu_count", lambda python: count)

    set_count(0)
    return set_count
