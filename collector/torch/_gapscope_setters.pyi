"""The collector's own functions that know where a switch was set, from setters.cpp."""

from types import CodeType

def watch(setter: object, /) -> None: ...

# Of the calls with this choice: the latest one's order among those of all setters, their number,
# and the user's code and bytecode offset at the first and at the latest. The choice is "on" or
# "off" by the first flag, "matmul", "conv" or "rnn" for a precision of those, and otherwise "".
def calls_of(
    setter: object, choice: str, /
) -> tuple[int, int, tuple[CodeType, int], tuple[CodeType, int]] | None: ...
