"""Numbers as spreadsheets write them, where "1,100" may be 1100 or 1.1."""

import re
from collections.abc import Iterable

from dnoc_tf.common.errors import DnocError

# No photo is 100,000 pixels wide, so "123,456" has decimals.
_EITHER = re.compile(r"-?[1-9]\d?([.,])\d{3}")
_GROUPED = re.compile(r"-?[1-9]\d?([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_DECIMAL = re.compile(r"-?[\d.,'’\s]*([.,])\d+\s*%?")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that the cells use for decimals beyond doubt, as "0,9" and "1,100.5" do."""
    matches = (_DECIMAL.fullmatch(cell) for cell in cells if not _EITHER.fullmatch(cell))
    return {match[1] for match in matches if match and match[0].count(match[1]) == 1}


def ungrouped(cell: str, marks: set[str], where: str) -> str:
    """A cell without its thousands separators, in a table with these `decimal_marks`."""
    if either := _EITHER.fullmatch(cell):
        if marks == {either[1]} or either[1] == "." and "." in marks:
            return cell
        if len(marks) != 1:
            raise DnocError(
                f"{where}: {cell} could be {cell.replace(either[1], '')} or have decimals. "
                "Save the numbers without thousands separators, or with two decimals."
            )
    grouped = _GROUPED.fullmatch(cell)
    return cell.replace(grouped[1], "") if grouped else cell
