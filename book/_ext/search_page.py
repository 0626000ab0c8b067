"""A Sphinx extension that tells _static/search.js which terms each chapter defines.

A chapter defines its title, and each term that it sets in bold inside a paragraph.
"""

import json

from docutils import nodes


def collect_defined_terms(app, doctree):
    # Bold text at the start of a paragraph is a run-in heading.
    terms = [node.astext() for node in doctree.findall(nodes.strong) if node.parent[0] is not node]
    app.env.metadata[app.env.docname]["defined_terms"] = terms


def list_definitions(env):
    """Return a (docname, term) pair for each definition, in reading order."""
    return [
        (docname, term)
        for docname in env.collect_relations()
        # The introduction only previews its terms.
        if docname != env.config.root_doc and str(env.doc2path(docname)).endswith(".ipynb")
        for term in [env.titles[docname].astext(), *env.metadata[docname]["defined_terms"]]
    ]


def add_search_scripts(app, pagename, templatename, context, doctree):
    if pagename == "search":
        definitions = json.dumps(list_definitions(app.env)).replace("<", r"\u003c")
        app.add_js_file(None, body=f"const DEFINITIONS = {definitions};")
        app.add_js_file(app.config.mathjax_path, loading_method="defer")
        app.add_js_file("search.js", loading_method="defer")


def setup(app):
    app.connect("doctree-read", collect_defined_terms)
    app.connect("html-page-context", add_search_scripts)
    return {"parallel_read_safe": True}
