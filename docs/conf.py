project = "cell2state_sc"
author = copyright = "The cell2state_sc contributors"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.mathjax"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = project
add_module_names = False
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
napoleon_use_param = False
napoleon_custom_sections = ["Returns"]  # prose, not a list of types
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
nb_execution_mode = "off"  # .ci/notebooks.py runs them.
