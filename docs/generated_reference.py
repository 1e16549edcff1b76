"""A Sphinx extension that appends to each page of the reference what the code says of itself."""

import asyncio
import dataclasses
import inspect
import pkgutil
import re

import httpx
from sphinx.util.typing import stringify_annotation
from typer.testing import CliRunner

import anytime_mpe as mpe
from anytime_mpe import cli
from anytime_mpe.service.access import Access
from anytime_mpe.service.app import Service
from anytime_mpe.service.limits import Limits, size_text
from anytime_mpe.solvers.registry import solver_named

# A public name that is not listed goes under the last heading. A dotted name is not exported by
# the package, but its functions return one.
PYTHON = {
    "Asking a question": "diagnose troubleshoot posteriors solve roles_of evaluate",
    "Engines and queries": "Engine Query Monitor",
    "Streams": """Filter StepPosteriors evaluate_stream StreamEvaluation
        evaluation.streams.AlarmScore""",
    "Explanations and posteriors": """Status Result Posteriors model.result.Outcome
        model.result.Provenance model.result.Alternative model.result.Improvement
        model.result.Activity model.plan.Plan model.plan.Restarts""",
    "Diagnoses": "Diagnosis questions.diagnosis.items questions.diagnosis.sensitivity.Sensitivity",
    "Troubleshooting": """Advice Repair Skip questions.troubleshooting.advice.Move
        questions.troubleshooting.advice.RepairChance
        questions.troubleshooting.advice.PolicyNode""",
    "Evaluations": """Evaluation evaluation.scores.FaultScore evaluation.scores.Bin
        evaluation.scores.WrongCase evaluation.sensors.Detection evaluation.sensors.Sensor""",
    "Tables of cases": """solve_table write_answers solve_cases batch.answers.CaseAnswer
        formats.cases.read_cases formats.cases.Case""",
    "Models": "Model NoisyOr NoisyMax from_pgmpy from_pyagrum unroll model.marks.Marks",
    "Files": "load save load_evidence load_cases load_query uai_result",
    "Solvers": "compare ComparedRuns solver_names register_solver Task Progress",
    "Errors and other names": "InputError OverloadedError",
}
# What the package's own interfaces call, and users don't.
INTERNAL = """ask, defaults_for, redacted, follow_up, checked, skip, add, split, from_factors,
lookup, named, named_findings, standings"""
# The theme hides its own list of a page's sections in a narrow window, and wants this class.
CONTENTS = """```{contents}
:local:
:depth: 1
:backlinks: none
:class: this-will-duplicate-information-and-it-is-still-useful-here
```"""
CALLED_BY_USERS = {"Engine", "Model", "NoisyOr", "NoisyMax", "Progress", "Repair", "Skip"}


def rst(text):
    return f"```{{eval-rst}}\n{text}\n```"


def python_entry(name):
    path = f"anytime_mpe.{name}"
    if inspect.ismodule(found := pkgutil.resolve_name(path)):
        members = (key for key, value in vars(found).items() if dataclasses.is_dataclass(value))
        return "\n\n".join(python_entry(f"{name}.{member}") for member in members)
    if not inspect.isclass(found):
        return rst(f".. autofunction:: {path}")
    signature = "" if name in CALLED_BY_USERS else "()"
    options = f"   :members:\n   :exclude-members: {' '.join(INTERNAL.split())}"
    return rst(f".. autoclass:: {path}{signature}\n{options}")


def python():
    sections = {title: names.split() for title, names in PYTHON.items()}
    listed = {name for names in sections.values() for name in names}
    list(sections.values())[-1].extend(name for name in mpe.__all__ if name not in listed)
    for title, names in sections.items():
        yield f"## {title}"
        yield from map(python_entry, names)


def commands():
    for command in (app := cli.app_with()).registered_commands:
        name = command.callback.__name__
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="anytime-mpe")
        yield f"## {name}\n\n```text\n{shown.output}```"


def solvers():
    classes = {}
    for question in ("mpe", "marginal-map", "posteriors"):
        for name in mpe.solver_names(question):
            classes.setdefault(type(solver_named(name)), {})[name] = None
    for kind, names in classes.items():
        if dataclasses.is_dataclass(kind) and dataclasses.fields(kind):
            yield f"## {', '.join(names)}"
            yield rst(f".. autoclass:: {kind.__module__}.{kind.__name__}\n   :no-index:")


def type_of(schema):
    """A JSON schema in a few words."""
    if reference := schema.get("$ref"):
        name = reference.rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := schema.get("anyOf"):
        return " or ".join(map(type_of, choices))
    if values := schema.get("enum"):
        return " or ".join(f"`{value}`" for value in values)
    if items := schema.get("items"):
        return f"list of {type_of(items)}"
    if isinstance(values := schema.get("additionalProperties"), dict) and values:
        return f"object of {type_of(values)}"
    return "a file" if schema.get("format") == "binary" else schema.get("type", "anything")


def fields(properties, required=()):
    for name, schema in properties.items():
        facts = [type_of(schema), *["required"] * (name in required)]
        meaning = schema.get("description", "")
        yield f"- **`{name}`** ({', '.join(facts)}){': ' * bool(meaning)}{meaning}"


def operation(method, path, described):
    yield f"### `{method.upper()} {path}`"
    yield described.get("description", "")
    parameters = [one for one in described.get("parameters", ()) if one["in"] == "query"]
    if parameters:
        yield "The query string takes:"
        yield "\n".join(fields({one["name"]: one["schema"] for one in parameters}))
    for content in described.get("requestBody", {}).get("content", {}).values():
        if properties := content["schema"].get("properties"):
            yield "The body takes:"
            yield "\n".join(fields(properties, content["schema"].get("required", ())))
        else:
            yield f"The body is {type_of(content['schema'])}."
    for code, response in described["responses"].items():
        if code.startswith("2"):
            answers = response.get("content", {}).items()
            kinds = [type_of(own["schema"]) if own["schema"] else kind for kind, own in answers]
            yield f"It answers {code}{' with ' * bool(kinds)}{' or '.join(kinds)}."


async def openapi():
    """The app is called in this process, and needs no engine to describe itself."""
    app = Service(None, {}, Access(no_token=True), Limits()).app
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), trust_env=False) as client:
        return (await client.get("http://localhost/openapi.json")).json()


def http():
    described = asyncio.run(openapi())
    yield "## Routes"
    for path, methods in described["paths"].items():
        for method, own in methods.items():
            yield from operation(method, path, own)
    yield "## Answers"
    yield "A field means the same as [in Python](python.md), unless it is explained here."
    for name, schema in described["components"]["schemas"].items():
        yield f"### {name}"
        # A dataclass's docstring goes on with its attributes, which the Python page shows.
        yield re.split(r"\n\w+\n-{3,}", schema.get("description", ""))[0]
        yield "\n".join(fields(schema["properties"])) if "properties" in schema else type_of(schema)
    yield "## Limits"
    yield "These are the defaults. [`serve`](commands.md#serve) has options for the main ones."
    yield from limits()


def limits():
    """The entries of its docstring, each with its values."""
    summary, _, entries = inspect.getdoc(Limits).partition("Parameters\n----------\n")
    yield summary
    for names, meaning in re.findall(r"^(\w.*)\n((?: +.*\n?)+)", entries, re.MULTILINE):
        values = {name: getattr(Limits(), name) for name in names.split(", ")}
        shown = (
            f"**`{name}`** {size_text(value) if name.endswith('bytes') else f'{value:,.0f}'}"
            for name, value in values.items()
        )
        yield f"- {', '.join(shown)}: {' '.join(meaning.split())}"


PAGES = {f"reference/{page.__name__}": page for page in (python, commands, http, solvers)}


def append_generated(app, page, source):
    if page in PAGES:
        source[0] = "\n\n".join([source[0], CONTENTS, *PAGES[page]()])


def find_reference(app, environment, node, text):
    """A docstring names a class without its module, and a method without its class."""
    if node.get("refdomain") == "py":
        node["refspecific"] = True
        domain, target = environment.domains["py"], node["reftarget"]
        found = domain.find_obj(environment, None, None, target, None, searchmode=1)
        if found:
            nearest = min((name for name, _ in found), key=len)
            return domain.resolve_xref(
                environment, node["refdoc"], app.builder, "obj", nearest, node, text
            )
    return None


def add_return_type(app, kind, name, function, options, signature, returned):
    """The parameters' types would swamp a signature, but a reader needs to know what comes back."""
    annotation = getattr(function, "__annotations__", {}).get("return")
    if kind in ("function", "method") and annotation:
        text = stringify_annotation(annotation)
        if "ndarray" not in text and "DataFrame" not in text:
            return signature, re.sub(r"\b(\w+\.)+|_(?=Answer)", "", text)
    return None


def setup(app):
    app.connect("autodoc-process-signature", add_return_type)
    app.connect("source-read", append_generated)
    app.connect("missing-reference", find_reference)
