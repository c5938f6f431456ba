import importlib.util
import shutil
from pathlib import Path

import pytest

from other_frameworks import assert_split_is_found
from product import BUILD, fewest_steps, top_line

SOURCE = Path(__file__).with_name("libtorch_program.cpp")


def build(place):
    """Under a path that stays the same, so that ccache can keep the object."""
    torch = Path(importlib.util.find_spec("torch").origin).parent
    compiler = ["ccache", "g++"] if shutil.which("ccache") else ["g++"]
    flags = ["-std=c++20", "-O1", "-g1", "-isystem", torch / "include"]
    compiled, program = place.folder / "program.o", place.folder / "program"
    place.execute("env", "-C", BUILD, *compiler, *flags, "-c", SOURCE, "-o", compiled)
    libraries = [f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-ltorch_cpu", "-lc10"]
    place.execute("g++", compiled, *libraries, "-Wl,--allow-shlib-undefined", "-o", program)
    return program


def assert_lines_are_found(place, report):
    assert top_line(report, "user_code") == place.line_with("line: own", SOURCE)
    assert top_line(report, "wait") == place.line_with("line: sleep", SOURCE)


def test_a_known_split_is_found(stored):
    output = stored.replay(SOURCE.read_text(), lambda: stored.preloaded(build(stored))).stdout
    assert_split_is_found(stored.report(), output)
    assert_lines_are_found(stored, stored.report())


@pytest.mark.slow
def test_a_program_on_libtorch_has_operators_steps_and_lines(place):
    place.preloaded(build(place))
    report = place.report()
    assert fewest_steps(60) <= report["steps"]["count"] <= 60
    products = "SELECT DISTINCT shapes FROM event_details WHERE name = 'aten::mm'"
    assert place.rows(products) == [("[[640,640],[640,640]]",)]
    (product,) = (each for each in report["operators"] if each["name"] == "aten::mm")
    assert product["ledger"]["compute"] > 0.7 * product["total_ns"]
    assert_lines_are_found(place, report)
