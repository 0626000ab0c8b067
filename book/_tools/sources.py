"""Read the book's sources: its pages, and the exercises and solutions in a chapter."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

ROOT = Path(__file__).parents[2]

EXERCISE_DIRECTIVE = re.compile(
    r"^(?P<fence>`{3,}|:{3,})\{(?P<kind>(?:exercise|solution)[\w-]*)\} *(?P<argument>[^\n]*)\n"
    r"(?P<options>(?::[\w-]+:[^\n]*\n)*)(?P<body>.*?)^(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)


class ChapterError(ValueError):
    """A source from which no notebook can be made."""


@dataclass
class Exercise:
    label: str
    title: str
    question: str
    solution: list[NotebookNode] = field(default_factory=list)


def list_pages(root: Path = ROOT) -> list[Path]:
    """Return the source file of each page in the table of contents, in order."""
    contents = yaml.safe_load((root / "_toc.yml").read_text(encoding="utf-8"))
    names = [entry["file"] for part in contents["parts"] for entry in part["chapters"]]
    return [find_source(root / name) for name in [contents["root"], *names]]


def find_source(page: Path) -> Path:
    """Return the source file of a `page`, whose path has no suffix."""
    for suffix in (".ipynb", ".md"):
        if (source := page.with_suffix(suffix)).exists():
            return source
    raise ChapterError(f"The book has no page {page.name!r}.")


def read_page(source: Path) -> NotebookNode:
    """Return a chapter, or a Markdown page as a notebook of one cell."""
    if source.suffix == ".ipynb":
        return nbformat.read(source, 4)
    return new_notebook(cells=[new_markdown_cell(source.read_text(encoding="utf-8"))])


def get_title(source: Path) -> str:
    heading = re.search(r"^# (.+)", read_page(source).cells[0].source, re.MULTILINE)
    return heading[1] if heading else source.stem


def split_chapter(chapter: NotebookNode) -> list[NotebookNode | Exercise]:
    """Return the cells of `chapter`, with each exercise and its solution gathered in one item."""
    items: list[NotebookNode | Exercise] = []
    exercise = None
    is_in_solution = False
    for part in _split_at_directives(chapter):
        if not isinstance(part, re.Match):
            if exercise and not is_in_solution:
                break
            (exercise.solution if exercise else items).append(part)
        elif part["kind"] == "exercise" and not exercise:
            label = re.search(r":label: *(\S+)", part["options"])
            title = part["argument"]
            exercise = Exercise(label[1] if label else title, title, part["body"].strip())
        elif part["kind"] == "solution-start" and exercise and not is_in_solution:
            is_in_solution = True
        elif part["kind"] == "solution-end" and exercise and is_in_solution:
            items.append(exercise)
            exercise = None
            is_in_solution = False
        elif exercise:
            break
        else:
            raise ChapterError(f"{{{part['kind']}}} follows no {{exercise}}.")
    if exercise:
        raise ChapterError(
            f"{exercise.label} has no solution. Follow it with {{solution-start}}, code, and "
            "{solution-end}."
        )
    return items


def _split_at_directives(chapter: NotebookNode) -> Iterator[NotebookNode | re.Match[str]]:
    """Yield the cells without outputs, split at each exercise or solution directive."""
    for cell in chapter.cells:
        if cell.cell_type == "code":
            yield new_code_cell(cell.source, metadata=copy.deepcopy(cell.metadata))
            continue
        remainder = cell.source
        while remainder.strip():
            directive = EXERCISE_DIRECTIVE.search(remainder)
            if text := (remainder[: directive.start()] if directive else remainder).strip():
                yield new_markdown_cell(text)
            if not directive:
                break
            yield directive
            remainder = remainder[directive.end() :]
