"""The benchmark of the report still runs through the product's last step."""

from tests.benchmarks import report


def test_it_writes_every_format_and_ends_with_the_peak():
    figures = report.measure(4)
    assert list(figures.sizes) == ["burn-in.csv", "burn-in.html", "burn-in.json", "burn-in.xml"]
    assert str(figures).splitlines()[-1] == f"burn-in report, 4 nodes: {figures.peak_mib:.0f} MiB"
