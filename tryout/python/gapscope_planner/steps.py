"""Chooses the loop whose rounds are counted, and the rounds that are timed.

Any loop serves that every variant runs equally often: between the same two of its rounds, all do
the same work. So nothing rests on finding the same steps in a trace before and after a fix.
"""

import ast
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass

from .profile import Json, Profile
from .syntax import Loop, full_name_of, nodes_in, path_of

MOST_WORKERS = 8
_ENOUGH_ROUNDS = 8
_FEWEST_ROUNDS = 4
# Counting a round takes about a tenth of a microsecond.
_SHORTEST_ROUND_NS = 5_000
_WINDOW_NS = 1_500_000_000
_LONGEST_PERIOD_NS = 12_000_000_000
_FEWEST_TIMED = 4


def key_of(loop: Loop) -> str:
    return f"{path_of(loop)}:{loop.lineno}"


def _goes_by_clock(loop: Loop) -> bool:
    """Its test, or that of a `break`, reads the time."""
    tests: list[ast.AST] = [loop.test] if isinstance(loop, ast.While) else []
    tests += [each.test for each in nodes_in(loop, ast.If) if nodes_in(each, ast.Break)]
    calls = [call for test in tests for call in nodes_in(test, ast.Call)]
    return any(full_name_of(call.func).startswith(("time.", "datetime.")) for call in calls)


@dataclass
class Steps:
    # With none, the whole run is timed.
    loop: Loop | None = None
    # The rounds at whose start the clock is read, from 1.
    first: int = 0
    last: int = 0
    # How many the survey saw.
    count: int = 0
    goes_by_clock: bool = False


def _window(times_ns: list[int], periods: list[int], prefetched: int) -> tuple[int, int]:
    """As indices. `periods` are those at which the rounds of an outer loop begin."""
    if len(periods) >= 3 and times_ns[periods[2]] - times_ns[periods[1]] < _LONGEST_PERIOD_NS:
        # Whole epochs hold their evaluation, and the first one every compilation.
        starts = periods[1:]
    elif len(periods) == 2 and times_ns[periods[1]] - times_ns[0] < _LONGEST_PERIOD_NS:
        starts = [min(3, periods[1] // 4), periods[1] + min(3, periods[1] // 4)]
    else:
        starts = list(
            range(min(max(3, prefetched, len(times_ns) // 50), len(times_ns) // 3), len(times_ns))
        )
    starts = [start for start in starts if start < len(times_ns)]
    first = starts[0]
    for last in starts[1:]:
        if (
            last - first >= max(_FEWEST_TIMED, 2 * prefetched)
            and times_ns[last] - times_ns[first] >= _WINDOW_NS
        ):
            return first, last
    return first, starts[-1] if len(starts) > 1 else len(times_ns) - 1


def choose_steps(profile: Profile, survey: Json, avoided: Collection[Loop] = ()) -> Steps:
    def times_of(loop: Loop) -> list[int]:
        return list(survey["loops"].get(key_of(loop), []))

    def is_usable(loop: Loop) -> bool:
        times_ns = times_of(loop)
        return (
            len(times_ns) >= _FEWEST_ROUNDS
            and times_ns[-1] - times_ns[0] >= _SHORTEST_ROUND_NS * len(times_ns)
            and loop not in avoided
        )

    loops = profile.loops()
    by_clock = [loop for loop in loops if _goes_by_clock(loop)]
    usable = [loop for loop in loops if is_usable(loop) and loop not in by_clock]
    usable = usable or [loop for loop in by_clock if is_usable(loop)]
    if not usable:
        return Steps()
    loop = max(usable, key=lambda each: min(len(times_of(each)), _ENOUGH_ROUNDS))
    times_ns = times_of(loop)
    outer = [
        each for each in loops[: loops.index(loop)] if 2 <= len(times_of(each)) < len(times_ns)
    ]
    periods = [bisect_left(times_ns, at_ns) for at_ns in times_of(outer[0])] if outer else []
    if by_clock:
        # Another run may make fewer rounds in the same time.
        times_ns, periods = times_ns[: max(_FEWEST_ROUNDS, len(times_ns) // 2)], []
    # A loader's workers fetch this far ahead, and that work would be done before the clock starts.
    prefetched = 2 * min(survey["cpus"], MOST_WORKERS) if survey.get("loaders") else 0
    starts = sorted({at for at in periods if at < len(times_ns)})
    first, last = _window(times_ns, starts, prefetched)
    return Steps(loop, first + 1, last + 1, len(times_ns), bool(by_clock))
