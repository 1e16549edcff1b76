"""The user's own source that a module depends on, found without running any of it."""

import ast
import sysconfig
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))


def source_files(file: Path, package: str) -> list[Path]:
    """``file`` of the top-level ``package``, and all that it imports but for other libraries."""
    files = [file]
    for known in files:
        for module in _imported_modules(known, package):
            found = (module / "__init__.py", module.with_suffix(".py"))
            files += [path for path in found if path.is_file() and path not in files]
    return files


def _imported_modules(file: Path, package: str) -> Iterator[Path]:
    """Their paths without a suffix. A name in ``from ... import name`` may be a module too."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # it can import nothing
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start, level = getattr(node, "module", None), getattr(node, "level", 0)
            for alias in node.names:
                parts = (f"{start}.{alias.name}" if start else alias.name).split(".")
                for home in file.parents[level - 1 : level] if level else _homes(parts[0], package):
                    yield from (home.joinpath(*parts[: end + 1]) for end in range(len(parts)))


def _homes(name: str, package: str) -> list[Path]:
    """The folders that hold the top-level module ``name``, if it is the user's."""
    try:
        spec = find_spec(name)
    except ValueError:  # it is loaded, but from no file
        return []
    if spec is None or name == "anytime_mpe":
        return []
    places = spec.submodule_search_locations or [spec.origin or ""] * spec.has_location
    return [Path(at).parent for at in places if name == package or not at.startswith(_INSTALLED)]
