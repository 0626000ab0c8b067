"""A Sphinx extension that removes Thebe's scripts, which Jupyter Book always adds.

The book does not use Thebe, and its constants are declared twice, which is a JavaScript error.
"""


def is_thebe_script(script):
    return "thebe" in f"{script.filename} {script.attributes.get('body')}"


def remove_thebe_scripts(app, pagename, templatename, context, doctree):
    scripts = context["script_files"]
    scripts[:] = [script for script in scripts if not is_thebe_script(script)]


def setup(app):
    app.connect("html-page-context", remove_thebe_scripts)
    return {"parallel_read_safe": True}
