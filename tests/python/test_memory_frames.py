import sys

import pytest

from product import PACKAGES


@pytest.mark.slow
def test_memory_comes_as_frames_of_a_trace_and_of_a_diff(place):
    source = """
        import time, gapscope, torch
        def train(file, megabytes, leak_bytes):
            kept = []
            with gapscope.record(file, quiet=True) as recording:
                for step in range(150):
                    kept.append(torch.empty(leak_bytes, dtype=torch.uint8))  # leak
                    torch.empty(megabytes * 10**6, dtype=torch.uint8)  # brief
                    time.sleep(0.005)
                    gapscope.step()
            return recording.trace
        lean, fat = train("lean.db", 20, 0), train("fat.db", 300, 2**20)
        source_of = lambda row: row.source.split("# ")[1]

        (peak,) = fat.memory.itertuples()
        assert (peak.device, peak.framework, peak.peak_is_exact) == ("cpu", "torch", False)
        assert peak.peak_bytes == 300 * 10**6 + 150 * 2**20 == fat.memory_at_peak.bytes.sum()
        assert source_of(fat.memory_at_peak.iloc[0]) == "brief"
        (leak,) = fat.memory_growth.query("device == 'cpu'").itertuples()
        assert source_of(leak) == "leak" and leak.bytes > 2**26
        assert lean.memory_growth.query("device == 'cpu'").empty
        most = fat.memory_over_time.groupby("device").most_bytes.max()
        assert most["cpu"] == peak.peak_bytes and most["process"] > 10**7

        diff = gapscope.diff(lean, fat)
        assert diff.memory.delta_bytes["cpu"] == 280 * 10**6 + 150 * 2**20
        assert diff.memory_lines.delta_bytes.sum() == diff.memory.delta_bytes["cpu"]
        assert source_of(diff.memory_lines.iloc[0]) == "brief"
        """
    place.execute(sys.executable, place.write(source), env={"PYTHONPATH": PACKAGES})
