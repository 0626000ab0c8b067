"""A Sphinx extension that runs the chapters, and puts their outputs in the pages."""

import json
import sys
from pathlib import Path

import nbformat

sys.path.append(str(Path(__file__).parents[1] / "_tools"))
from execute_chapters import INPUT_FILES, execute_stale_chapters, get_code_cells, get_outputs_path

#: What a folded cell with each tag is called.
FOLDED_CELL_NAMES = {"claims": "the checks", "parameters": "the parameters"}


def add_outputs(app, docname, source):
    for path in INPUT_FILES:  # Sphinx skips a page that has not changed, even if its outputs have
        app.env.note_dependency(path)
    chapter = Path(app.env.doc2path(docname))
    if chapter.suffix != ".ipynb":
        return
    notebook = nbformat.reads(source[0], 4)
    outputs_by_cell = json.loads(get_outputs_path(chapter).read_text())
    for cell, outputs in zip(get_code_cells(notebook.cells), outputs_by_cell, strict=True):
        cell.outputs = outputs
        tags = cell.metadata.get("tags", [])
        if "claims" in tags:
            tags.append("hide-input")
        for tag in FOLDED_CELL_NAMES.keys() & tags:
            cell.metadata["mystnb"] = {
                "code_prompt_show": f"Show {FOLDED_CELL_NAMES[tag]}",
                "code_prompt_hide": f"Hide {FOLDED_CELL_NAMES[tag]}",
            }
    source[0] = json.dumps(notebook)


def setup(app):
    app.connect("builder-inited", lambda app: execute_stale_chapters())
    app.connect("source-read", add_outputs)
    return {"parallel_read_safe": True}
