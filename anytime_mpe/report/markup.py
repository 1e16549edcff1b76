"""Building HTML as a tree, so that text is always escaped."""

from xml.etree.ElementTree import Element, SubElement


def add(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    """Append an element. In an attribute's name, ``_`` stands for ``-``, and ``css`` for class."""
    named = {
        "class" if name == "css" else name.replace("_", "-"): (
            value if isinstance(value, str) else f"{value:.6g}"
        )
        for name, value in attributes.items()
    }
    child = SubElement(parent, tag, named)
    child.text = text
    return child
