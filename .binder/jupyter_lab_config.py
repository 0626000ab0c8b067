"""Open the readers' notebooks, and not the MyST sources, when a Binder link names no file."""

config = get_config()  # noqa: F821 (Jupyter defines it)
config.LabApp.default_url = "/lab/tree/notebooks/intro.ipynb"
config.FileContentsManager.preferred_dir = "notebooks"
