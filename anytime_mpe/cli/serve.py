"""``anytime-mpe serve``."""

import os
import stat
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from anytime_mpe.cli import groups, options, terminal
from anytime_mpe.model.errors import InputError

if TYPE_CHECKING:
    from anytime_mpe.model.model import Model
    from anytime_mpe.questions.diagnosis.roles import Roles

TOKEN_VARIABLE = "ANYTIME_MPE_TOKEN"
_EXTRA_MODULES = ("fastapi", "httptools", "uvicorn", "prometheus_client")


def serve(
    *,
    models: Annotated[
        list[str] | None,
        Argument(metavar="[[NAME=]MODEL]...", help="By default alarm.bif.gz is named 'alarm'."),
    ] = None,
    faults: Annotated[
        list[str] | None,
        Option(metavar="[NAME:]VARS", help="The faults, as in '*_fault'. NAME: is for one model."),
    ] = None,
    normal: Annotated[
        list[str] | None,
        Option(metavar="[NAME:]VARS=STATE", help="The state in which a fault is absent."),
    ] = None,
    roles: Annotated[
        list[str] | None,
        Option(metavar="[NAME:]FILE", help="Faults, normal states, tests and costs, in YAML."),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="By default only this machine can connect.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    token_file: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help=f"Holds the token. Without this or {TOKEN_VARIABLE}, one is made and printed.",
        ),
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Let every user of this machine in, without a token.")
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A DNS name by which clients call the service. Repeats."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="A site whose pages may call the service. Repeats."),
    ] = None,
    max_deadline: Annotated[
        float, Option(parser=options.seconds, metavar="TIME", help="The longest deadline.")
    ] = 60.0,
    max_queries: Annotated[int, Option(min=1, metavar="N", help="Running at once.")] = 128,
    max_monitors: Annotated[
        int, Option(min=0, metavar="N", help="Held at once, and as many filters.")
    ] = 32,
    max_upload: Annotated[
        str, Option(metavar="SIZE", help="Of a model file, as sent and decompressed.")
    ] = "64MB",
    max_stored: Annotated[
        str, Option(metavar="SIZE", help="The memory of all uploaded models.")
    ] = "512MB",
    abandon_after: Annotated[
        float,
        Option(parser=options.seconds, metavar="TIME", help="Stop a query unwatched this long."),
    ] = 10.0,
    portfolio: options.Portfolio = None,
    workers: groups.Workers,
    table_order: options.TableOrder = None,
    steps: options.Steps = None,
    mission_time: options.MissionTime = None,
    encoding: options.Encoding = None,
) -> None:
    """Serve a diagnosis workbench at /, and the routes in /openapi.json, until Ctrl-C.

    It prints a link that holds the token. If stderr is a file that other users can read, it first
    takes that permission away. On Ctrl-C or SIGTERM it ends the running queries, gives their
    clients 5 s to read the results, and exits with 0.
    """
    if missing := [name for name in _EXTRA_MODULES if find_spec(name) is None]:
        raise InputError(
            f"The service needs {', '.join(missing)}. Run: pip install 'anytime-mpe[serve]'"
        )
    from anytime_mpe.service.access import Access

    token = None if no_token and token_file is None else _read_token(token_file)
    access = Access(host, token, allow_host or (), allow_origin or (), no_token=no_token)

    from anytime_mpe.cli.inputs import read_model
    from anytime_mpe.queries.options import byte_count
    from anytime_mpe.service.app import Service
    from anytime_mpe.service.limits import Limits
    from anytime_mpe.service.models import name_files
    from anytime_mpe.service.server import Server, listen, url_of

    limits = Limits(
        deadline=max_deadline,
        queries=max_queries,
        monitors=max_monitors,
        upload_bytes=byte_count(max_upload, "--max-upload"),
        stored_bytes=byte_count(max_stored, "--max-stored"),
        abandon_seconds=abandon_after,
    )
    loaded = {
        name: read_model(
            path, groups.Reading(table_order, steps, encoding, mission_time=mission_time)
        )
        for name, path in name_files(models or ()).items()
    }
    chosen = _read_roles(loaded, faults or [], normal or [], roles or [])
    with_searches = max_queries + 2 * limits.monitors  # which go on between their queries
    with (
        listen(access.host, port) as listener,
        workers.engine(True, max_queries=with_searches, portfolio=portfolio) as engine,
    ):
        if not access.on_loopback:
            terminal.tell(
                "Note: HTTP is not encrypted. Outside a trusted network, add a TLS proxy."
            )
        ready = f"Serving on {url_of(listener)}"
        if access.made_token:  # one that was given stays out of the log
            _make_log_private()
            ready += f"/#token={access.made_token}"
        service = Service(engine, loaded, access, limits, chosen)
        Server(service, lambda: terminal.tell(ready)).run([listener])


def _read_roles(
    models: "Mapping[str, Model]", faults: list[str], normal: list[str], files: list[str]
) -> "dict[str, Roles]":
    """A value is for all the models, unless it starts with the name of one and a colon."""
    from anytime_mpe.cli.roles import read_roles

    def values_for(name: str, given: list[str]) -> list[str]:
        parts = [value.partition(":") for value in given]
        shared = ["".join(own) for own in parts if not (own[1] and own[0] in models)]
        return shared + [rest for start, colon, rest in parts if colon and start == name]

    if not models and (faults or normal or files):
        raise InputError("--faults, --normal and --roles need a model on the command line.")
    roles = {}
    for name, model in models.items():
        own_faults, own_normal, own_files = (values_for(name, v) for v in (faults, normal, files))
        if len(own_files) > 1:
            raise InputError(f"There are two roles files for {name!r}. Give each as NAME:FILE.")
        if own_faults or own_normal or own_files:
            file = Path(own_files[0]).expanduser() if own_files else None
            if model.marks.plate:
                from anytime_mpe.filtering.ladder import step_model

                model = step_model(model)
            try:
                roles[name] = read_roles(
                    model, groups.RoleOptions(own_faults, own_normal, roles_file=file)
                )
            except InputError as error:
                if len(models) == 1:
                    raise
                reason = f"In {name!r}: {error.reason} Start a value with NAME: for one model."
                raise InputError(reason, error.path, error.line) from None
    return roles


def _make_log_private() -> None:
    """If stderr is a file, other users must not read the token there."""
    mode, others = os.fstat(2).st_mode, stat.S_IRGRP | stat.S_IROTH
    if os.name == "posix" and stat.S_ISREG(mode) and mode & others:
        try:
            os.fchmod(2, stat.S_IMODE(mode) & ~others)
        except OSError:
            raise InputError(
                "Other users could read the token in the file that stderr goes to. "
                f"Give --token-file or set {TOKEN_VARIABLE}, and it is not printed."
            ) from None
        terminal.tell("Note: this log will hold the token, so now only its owner can read it.")


def _read_token(file: Path | None) -> str | None:
    if file is not None:
        return file.read_text("utf-8-sig", errors="replace").strip()
    token = os.environ.get(TOKEN_VARIABLE)
    return None if token is None else token.strip()
