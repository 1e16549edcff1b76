"""Reading the small YAML and JSON files that set policies: bounded, and with their versions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import yaml

from anytime_mpe.formats.allowance import TooLargeError
from anytime_mpe.formats.source import FilePath, decode, read_bytes, reading
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.validation import check_known

_LARGEST_FILE = 2**16
_DEEPEST_NESTING = 16

_Shape = TypeVar("_Shape")
_Struct = TypeVar("_Struct", bound=msgspec.Struct)


class _Versioned(msgspec.Struct):
    version: int = 1


def read_json(
    path: FilePath,
    shape: type[_Shape],
    kind: str,
    command: str,
    version: int,
    limit: int = _LARGEST_FILE,
) -> _Shape:
    """A ``kind`` of file, such as "a profile", that ``anytime-mpe command`` wrote."""
    return read_versions(path, {version: shape}, kind, command, limit)


def read_versions(
    path: FilePath, shapes: Mapping[int, type[_Shape]], kind: str, command: str, limit: int
) -> _Shape:
    """The same, for a file that has a shape for each of several versions."""
    text = _read_text(path, kind, limit)
    with reading(path):
        try:
            found = msgspec.json.decode(text, type=_Versioned).version
            if found not in shapes:
                check_version(found, max(shapes), f" Run `anytime-mpe {command}` again.")
            return msgspec.json.decode(text, type=shapes[found])
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"This is not {kind} from `anytime-mpe {command}`: {error}.") from None


def read_yaml(path: FilePath, kind: str, as_text: bool = False) -> tuple[Any, Any]:
    """The document's tree, which knows the lines, and its content.

    With ``as_text`` every scalar stays as typed, since a state may be called ``no`` or ``01``.
    """
    text = _read_text(path, kind, _LARGEST_FILE)
    with reading(path), parsing_yaml(text):
        loader = _StrictLoader(text)
        if as_text:
            loader.yaml_implicit_resolvers = {}
        root = loader.get_single_node()
        return root, loader.construct_document(root) if root else None


def _read_text(path: FilePath, kind: str, limit: int) -> str:
    with reading(path):
        try:
            return decode(read_bytes(path, limit))
        except TooLargeError:
            reason = f"This is too large to be {kind}, which has at most {limit // 1024:,} KB."
            raise TooLargeError(reason) from None


def check_version(found: int, readable: int, advice: str = "") -> None:
    if found != readable:
        raise InputError(
            f"This file has version {found}, and only version {readable} can be read.{advice}"
        )


def converted(given: dict[str, Any], shape: type[_Struct]) -> _Struct:
    """A YAML mapping as the struct ``shape``, which must have each of its keys."""
    for key in given:
        check_known(key, shape.__struct_fields__, "There is no key")
    return msgspec.convert(given, shape, strict=False)  # YAML reads 1e3 as text


def _yaml_error(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class LocatingLoader(yaml.SafeLoader):
    """Bounds the nesting, and gives a place to the errors that PyYAML lets through from Python."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > _DEEPEST_NESTING:
            raise _yaml_error("it is nested too deeply", self.peek_event().start_mark)
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (OverflowError, ValueError):
            raise _yaml_error("an escape names no character", self.get_mark()) from None

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # such as the date 2020-13-45
            kind = node.tag.rpartition(":")[2]
            raise _yaml_error(f"a value is not a valid {kind}", node.start_mark) from None


@contextmanager
def parsing_yaml(text: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"This YAML can't be used: {error.problem}.", line=line) from None
    except yaml.reader.ReaderError as error:
        line = 1 + text.count("\n", 0, error.position)
        raise InputError("This is not UTF-8 text. Save the file as UTF-8.", line=line) from None


class _StrictLoader(LocatingLoader):
    """Refuses a repeated key, which YAML would drop in silence, and what could exhaust memory."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise _yaml_error("aliases are not supported", self.peek_event().start_mark)
        node = super().compose_node(parent, index)
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, _ in node.value:
                if key.tag != "tag:yaml.org,2002:str":
                    raise _yaml_error("a key must be a name", key.start_mark)
                if str(key.value) in seen:
                    raise _yaml_error(f"{key.value!r} is given twice", key.start_mark)
                seen.add(str(key.value))
        return node


@contextmanager
def located(path: FilePath, line: int | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(error.reason, path, line) from None
    except ValueError as error:
        raise InputError(f"{str(error).replace('`$.', '`').rstrip('.')}.", path, line) from None
