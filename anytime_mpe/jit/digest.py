"""A digest of all the source that can be compiled into a module's kernels."""

import ast
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE_ROOT = Path(__file__).parents[1]
_DEFINITION = re.compile(rb"\n\r?\n\r?\n(?:def |class |@)|\Z")


@cache
def source_digest(path: Path) -> str:
    """Covers the module and all that it imports from this package, directly or not."""
    paths = [path]
    for known in paths:
        paths += [imported for imported in _imported_files(known) if imported not in paths]
    return hashlib.sha256(b"\0".join(map(_source, paths))).hexdigest()[:16]


@cache
def _source(path: Path) -> bytes:
    return path.read_bytes()


@cache
def _imported_files(path: Path) -> list[Path]:
    files = (
        file
        for module in _imported_modules(path)
        for file in (module / "__init__.py", module.with_suffix(".py"))
    )
    # How kernels are cached and loaded does not change them.
    is_policy = path == _PACKAGE_ROOT / "jit" / "__init__.py"
    return [] if is_policy else [file for file in dict.fromkeys(files) if file.is_file()]


def _imported_modules(path: Path) -> Iterator[Path]:
    """Their paths without a suffix. A name in ``from ... import name`` may be a module too."""
    source = _source(path)
    # Every start pays for this, so the definitions after the last import are not parsed.
    end = next(_DEFINITION.finditer(source, source.rfind(b"import "))).start()
    for node in ast.walk(ast.parse(source[:end], path)):
        if isinstance(node, ast.Import):
            own = (alias.name for alias in node.names if _is_own(alias.name))
            yield from (_PACKAGE_ROOT.parent.joinpath(*name.split(".")) for name in own)
        elif isinstance(node, ast.ImportFrom) and (node.level or _is_own(node.module or "")):
            home = path.parents[node.level - 1] if node.level else _PACKAGE_ROOT.parent
            module = home.joinpath(*(node.module or "").split("."))
            yield from (module, *(module / alias.name for alias in node.names))


def _is_own(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE_ROOT.name
