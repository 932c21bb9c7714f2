"""Sphinx's settings for the manual, which `make docs` builds."""

from importlib import metadata

project = "fewface"
release = metadata.version("fewface")
html_title = f"fewface {release}"
html_theme = "furo"
html_show_copyright = False

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
exclude_patterns = ["blocks"]
myst_heading_anchors = 4  # Headings get the anchors that GitHub gives them.
default_role = "code"  # Docstrings quote names in single backticks.

autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
# scikit-learn adds these methods to every estimator.
autodoc_default_options = {"exclude-members": "set_fit_request, set_score_request, set_predict_request"}
napoleon_google_docstring = False
napoleon_use_ivar = True


def setup(app):  # noqa: ANN001, ANN201
    """Show as plain text the kinds of block for which Pygments has no lexer."""
    from pygments.lexers.special import TextLexer

    for language in ("mermaid", "csv", "snakemake"):
        app.add_lexer(language, TextLexer)
