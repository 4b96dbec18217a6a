import pytest


@pytest.fixture
def undrawn(monkeypatch):
    """A report whose image files hold only their caption. Drawing takes most of a report's time."""

    def render(plot):
        return dict.fromkeys(("png", "svg"), plot.caption.encode())

    monkeypatch.setattr("gcnbench.results.report.plot.Plot.render", render)
