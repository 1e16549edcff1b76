"""Reading the small YAML files that set policies, with errors that name the line."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from anytime_mpe.formats.source import decode, reading
from anytime_mpe.formats.yaml_errors import LocatingLoader, parsing_yaml, yaml_error
from anytime_mpe.model.errors import InputError, suggestion

_LARGEST_FILE = 2**16
_DEEPEST_NESTING = 16


class _Loader(LocatingLoader):
    """Refuses a repeated key, which YAML would drop in silence, and what could exhaust memory."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.check_event(yaml.AliasEvent):
            raise yaml_error("aliases are not supported", self.peek_event().start_mark)
        if self.depth > _DEEPEST_NESTING:
            raise yaml_error("it is nested too deeply", self.peek_event().start_mark)
        node = super().compose_node(parent, index)
        self.depth -= 1
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, _ in node.value:
                if key.tag != "tag:yaml.org,2002:str":
                    raise yaml_error("a key must be a name", key.start_mark)
                if str(key.value) in seen:
                    raise yaml_error(f"{key.value!r} is given twice", key.start_mark)
                seen.add(str(key.value))
        return node


def read_yaml(path: str | PathLike[str], kind: str) -> tuple[Any, Any]:
    """The document's tree, which knows the lines, and its content."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"The {kind} can't be read: {error.strerror}.", path) from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"A {kind} may have at most {_LARGEST_FILE // 1024} KB.", path)
    with reading(path), parsing_yaml(text := decode(np.frombuffer(content, np.uint8))):
        loader = _Loader(text)
        root = loader.get_single_node()
        return root, loader.construct_document(root) if root else None


@contextmanager
def located(path: str | PathLike[str], line: int | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.reason, path, line) from None
    except ValueError as error:
        raise InputError(f"{str(error).replace('`$.', '`').rstrip('.')}.", path, line) from None


def check_keys(given: Mapping[str, Any], known: Sequence[str], complaint: str) -> None:
    for key in given:
        if key not in known:
            hint = suggestion(key, known) or f" There are: {', '.join(known) or 'none'}."
            raise InputError(f"{complaint} {key!r}.{hint}")
