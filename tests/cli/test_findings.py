"""Findings on real programs. What each saves is for benchmarks/predicted_savings.py to show."""

import pytest

from product import share


def first_finding(place):
    finding = place.report()["findings"][0]
    assert 0 < finding["saving_low"] <= finding["saving"] <= finding["saving_high"] < 1
    return finding["kind"], finding["line"]


def test_a_pointwise_chain_is_a_fusion_gap(stored):
    stored.run(
        """
        import torch
        x, y = torch.rand(1024, 1024), torch.rand(1024, 1024)
        for _ in range(60):
            z = (((x * y + x).relu() * y - x) * y + x).abs()
        """
    )
    assert first_finding(stored) == ("fusable_chain", stored.line_with("relu"))
    report = stored.report()
    assert share(report, "fusion_gap") > share(report, "compute")


@pytest.mark.slow
def test_only_independent_rounds_are_to_be_batched(place):
    program = """
        import sys, torch
        rows, total = torch.rand(30, 8), torch.zeros(8)
        for _ in range(1500):
            x = torch.rand(8)
            for row in rows:
                x = ((x if sys.argv[1] == "chained" else total) * row).abs()
        """
    for how, kind in ("chained", "tiny_operators"), ("apart", "operator_loop"):
        place.run(program, how)
        assert first_finding(place) == (kind, place.line_with("abs"))


def test_matrix_products_leave_nothing_to_gain(stored):
    stored.run(
        """
        import torch
        x = torch.rand(512, 512)
        for _ in range(150):
            y = (x @ x).relu()
        """
    )
    report = stored.report()
    assert report["findings"] == []
    assert report["what_if"]["fully_compiled"]["saving"] < 0.05
