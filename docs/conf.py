"""The manual as a site: ``sphinx-build -W docs build/manual``.

A new page in one of these folders joins the navigation by itself, after those that are listed.
"""

import fnmatch
import os
import sys
from pathlib import Path

from pygments.lexers.special import TextLexer

from anytime_mpe.version import VERSION

SECTIONS = {
    "Start here": ["guides/tutorial", "guides/embedding", "guides/cluster"],
    "Questions": [
        *("guides/diagnosis", "guides/troubleshooting", "guides/evaluation", "guides/posteriors"),
        *("guides/marginal-map", "guides/mpe", "guides/fault-trees"),
    ],
    "More guides": [
        *(
            "guides/workbench",
            "guides/tables",
            "guides/models",
            "guides/monitoring",
            "guides/streams",
        ),
        *("guides/service", "guides/deployment", "guides/repeatable", "guides/portfolios"),
        "guides/*",
    ],
    "Reference": ["reference/python", "reference/commands", "reference/http", "reference/*"],
    "Explanations": [
        *(
            "explanations/solvers",
            "explanations/sums",
            "explanations/filters",
            "explanations/selectors",
        ),
        *("explanations/restarts", "explanations/*", "*"),
    ],
}

os.environ["NUMBA_DISABLE_JIT"] = "1"  # importing the package would compile its kernels
sys.path.insert(0, str(Path(__file__).parent))

project, release = "anytime-mpe", VERSION
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "generated_reference"]
myst_heading_anchors = 3
default_role = "py:obj"
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_param = napoleon_attr_annotations = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme, html_title = "furo", f"anytime-mpe {VERSION}"
html_show_copyright = html_copy_source = False


def add_navigation(app, page, source):
    """It is added here, so that the pages hold nothing but plain Markdown."""
    if page != "index":
        return
    left = sorted(app.env.found_docs - {page})
    for caption, patterns in SECTIONS.items():
        pages = dict.fromkeys(
            name for pattern in patterns for name in fnmatch.filter(left, pattern)
        )
        left = [name for name in left if name not in pages]
        listed = "\n".join(pages)
        source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{listed}\n```\n"


def setup(app):
    app.add_lexer("console", TextLexer)  # the usual one takes a line of output with # for a prompt
    app.connect("source-read", add_navigation)
