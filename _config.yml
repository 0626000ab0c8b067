title: Collective Motion
author: The Collective Motion authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, coursework, notebooks, ".*", venv, "**.ipynb_checkpoints"]
execute: {execute_notebooks: "off"}  # book/_ext/execution.py runs them
bibtex_bibfiles: [book/references.bib]
launch_buttons: {binderhub_url: ""}  # book/_ext/repository.py adds them, from the git remote
sphinx:
  recursive_update: true
  extra_extensions:
    - sphinx_exercise
    - sphinx-mathjax-offline
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.viewcode
  local_extensions:
    execution: book/_ext
    repository: book/_ext
    downloads: book/_ext
    search_page: book/_ext
    without_thebe: book/_ext
  config:
    nb_render_markdown_format: myst
    nb_merge_streams: true
    nb_output_stderr: warn
    exercise_style: solution_follow_exercise  # no link in the title, which is the toggle
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    autodoc_member_order: bysource
    autodoc_typehints: none
    napoleon_use_ivar: true
    napoleon_use_rtype: false
    html_static_path: [book/_static]
    html_favicon: book/_static/favicon.svg
    html_context: {default_mode: auto}  # if unset, the theme logs an error
    html_css_files: [book.css]
    html_js_files: [[book.js, {defer: defer}]]
    html_theme_options:
      navbar_persistent: []  # or a stray top bar appears, and the menu button is dead
      use_repository_button: false
