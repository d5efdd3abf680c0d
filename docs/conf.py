"""Sphinx's settings. tools/build_docs.py gathers the pages, and has their order."""

from pathlib import Path

import sklearn.neighbors
from docutils import nodes
from sphinx import addnodes

import fastnn

project = "fastnn"
release = fastnn.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = [str(Path(__file__).parent / "site" / "templates")]

myst_heading_anchors = 4
smartquotes = False  # it would turn the -- of a flag into a dash
default_role = "py:obj"

autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"fastnn {release}"
html_static_path = ["site/static"]
html_css_files = ["style.css"]
html_copy_source = False
html_show_copyright = False

# Without the prefix `fastnn.`, these names could also mean a method or a part of scikit-learn.
_AMBIGUOUS = {"search", "plot", "datasets", "distributed"}
_AMBIGUOUS |= {"KNNImputer", "HDBSCAN", "DBSCAN", *sklearn.neighbors.__all__}


def skip_inherited(app, what, name, member, skip, options):
    """Leave out the methods that an estimator inherits unchanged from scikit-learn."""
    home = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return True if not home.startswith("fastnn") or name.endswith("_request") else None


def link_public_names(app, doctree):
    """Link each `name` in the manual's text to its page of the API reference, if it has one."""
    if app.env.docname.startswith("docs/api"):
        return
    for literal in list(doctree.findall(nodes.literal)):
        name = literal.astext().partition("(")[0]
        is_public = name.removeprefix("fastnn.").partition(".")[0] in dir(fastnn)
        is_in_text = isinstance(literal.parent, nodes.paragraph)
        if is_public and is_in_text and name not in _AMBIGUOUS and " " not in name:
            target = f"fastnn.{name.removeprefix('fastnn.')}"
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
            literal.replace_self(link)
            link += literal


def setup(app):
    app.connect("autodoc-skip-member", skip_inherited)
    app.connect("doctree-read", link_public_names)
