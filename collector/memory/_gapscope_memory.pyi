"""The collector's own functions that count memory, from native_module.cpp.

A use is spelt as in trace/model/memory_use.h. A code object and an offset into its bytecode name a
line of the user's; with None, no line is known.
"""

from types import CodeType

# Starts the counting anew for each recording, so what a script has told must be told again.
def recording_number() -> int: ...

# Blocks that are allocated while this module runs are its own. No parameter of a frozen module's
# model needs gradients.
def name_module(module: object, name: str, is_frozen: bool, /) -> None: ...

# Says that the block at this address is a parameter of the module, which may be None.
def mark_parameter(device: str, address: int, size_bytes: int, module: object, /) -> None: ...

# Replaces all that is known of a framework's memory on a device, for one whose allocator cannot be
# watched. Each holder has its line, use, the name of its compiled program or "", and its bytes.
# `used_bytes` may exceed their sum. The other two figures are 0 where they are not known.
def take_census(
    framework: str,
    device: str,
    used_bytes: int,
    reserved_bytes: int,
    limit_bytes: int,
    holders: list[tuple[CodeType | None, int, str, str, int]],
    /,
) -> None: ...

# A request was refused. The size is 0 if it is not known.
def note_failure(
    framework: str, device: str, size_bytes: int, code: CodeType | None, offset: int, /
) -> None: ...

# The program ends by the last refusal, whatever it has allocated since.
def note_fatal_failure() -> None: ...
