"""The collector's own counting of padding, from padding_counts.cpp."""

# The rule says what is padding: "zero", "marked" (true or negative), "unlike first" or "index".
# It gives the padding at the rows' ends, that at their starts, that in between, the empty rows,
# the longest row without its padding, and the rows that are one longer than the row before. None
# for a matrix that is too large, cannot be read or does not fit the rule.
def count(
    address: int,
    sizes: tuple[int, int],
    strides: tuple[int, int],
    element_bytes: int,
    is_float: bool,
    rule: str,
    index: int,
    /,
) -> tuple[int, int, int, int, int, int] | None: ...
