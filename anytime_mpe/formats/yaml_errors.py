"""PyYAML's complaints as input errors that name the line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from anytime_mpe.model.errors import InputError


def yaml_error(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class LocatingLoader(yaml.SafeLoader):
    """Gives a place to the errors that PyYAML lets through from Python."""

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (OverflowError, ValueError):
            raise yaml_error("an escape names no character", self.get_mark()) from None

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # such as the date 2020-13-45
            kind = node.tag.rpartition(":")[2]
            raise yaml_error(f"a value is not a valid {kind}", node.start_mark) from None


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
