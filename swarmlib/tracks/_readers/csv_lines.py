"""Read the lines of delimited text, and split them into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import IO

from ..._utils.io import translate_parse_errors

#: In order of preference. A space stands for any run of whitespace.
SEPARATORS = "\t;|, "
#: The format is inferred from this many data rows. More take longer to search.
SAMPLE_LINE_COUNT = 200
#: Or from fewer, but at least `_MIN_SAMPLE_LINE_COUNT`, once they have this many characters.
_SAMPLE_CHARACTER_COUNT = 2**15
_MIN_SAMPLE_LINE_COUNT = 20
#: A preamble may be almost this long.
MAX_HEAD_LINE_COUNT = 10_000

#: A block fits in the CPU cache, and its memory is reused for the next one.
_BLOCK_BYTES = 2**17
_BLANK_CHARACTERS = SEPARATORS + '"\r\n'
_ADJACENT_NUMBERS = re.compile(rf'\d[{SEPARATORS}"]+[-+]?\d')


def read_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the rest of `stream`. A copy of a whole file would cost a page fault per 4 kB."""
    return iter(partial(stream.read, _BLOCK_BYTES), b"")


def get_head(lines: Iterable[str]) -> list[str]:
    """Return `lines`, each with one line feed, until they include a sample of data rows."""
    head = []
    row_count = 0
    character_count = 0
    for line in islice(lines, MAX_HEAD_LINE_COUNT):
        head.append(line.rstrip("\r\n") + "\n")
        if is_comment(line) or not _ADJACENT_NUMBERS.search(line):
            continue
        row_count += 1
        character_count += len(line)
        is_long = character_count >= _SAMPLE_CHARACTER_COUNT
        if row_count >= (_MIN_SAMPLE_LINE_COUNT if is_long else SAMPLE_LINE_COUNT):
            break
    return head


def is_comment(line: str) -> bool:
    """Whether `line` starts with a comment character, and not with a spreadsheet's #N/A."""
    return line.startswith(("#", "%")) and not line.startswith("#N/A")


def is_blank(line: str) -> bool:
    return not line.strip(_BLANK_CHARACTERS)


def split_cells(line: str, separator: str) -> list[str]:
    return split_lines([line], separator)[0]


def split_lines(lines: Iterable[str], separator: str) -> list[list[str]]:
    """Return the cells of each line. Each has its own reader, so no quoted cell spans lines."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    create_reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    with translate_parse_errors():
        return [list(map(str.strip, next(create_reader([line])))) for line in lines]
