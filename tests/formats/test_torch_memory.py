"""The memory events of the installed PyTorch's own profiler."""

import pytest

from product import PYTHON

MIB = 1 << 20


@pytest.mark.slow
def test_a_refused_request_has_its_line_and_the_owners_of_the_rest(place):
    program = place.write("""
        import torch

        with torch.profiler.profile(profile_memory=True, with_stack=True) as profiler:
            model = torch.nn.Sequential(torch.nn.Linear(512, 512, bias=False), torch.nn.Tanh())
            for _ in range(3):
                batch = torch.ones(1024, 512)
                loss = model(batch).sum()
                torch.autograd.backward(loss)
            kept = model(batch)
            try:
                kept.repeat(1 << 27, 1)
            except RuntimeError:
                pass
        profiler.export_chrome_trace("profile.json")
    """)
    place.execute(PYTHON, program)
    place.gapscope("import", "profile.json", "-o", place.trace)
    owners = place.rows(f"""
        SELECT module, use, max(freed_in_backward), sum(last_bytes) FROM memory_owners
        GROUP BY 1, 2 HAVING sum(last_bytes) >= {MIB}""")
    assert sorted(owners) == [
        ("", "gradients", 0, MIB),
        ("", "other", 0, 3 * MIB),
        ("Tanh_0", "activations", 1, 2 * MIB),
    ]
    failure = place.rows("""
        SELECT request_bytes, held_bytes, file FROM memory_failures
        JOIN memory_lines ON memory_lines.id = memory_failures.line""")
    assert failure == [(1 << 48, 6 * MIB + 4, "program.py")]
