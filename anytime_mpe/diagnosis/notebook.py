"""A diagnosis as a few tables, for notebooks."""

from html import escape
from typing import Any

ROWS = 10


def notebook_html(report: dict[str, Any]) -> str:
    """``report`` is from `Diagnosis.to_dict`."""
    notes = list(report["notes"])
    if report["conflict"]:
        notes.append(f"In conflict: {', '.join(report['conflict'])}.")
    diagnoses = [
        (
            "; ".join(map(_named, own["faults"])) or "no fault",
            own["probability"],
        )
        for own in report["diagnoses"]
    ]
    findings = [
        (_named(own), own["impact"], own["probability"], "conflicts" * own["conflicting"])
        for own in report["findings"]
    ]
    tests = [(own["label"], own["information"], own["cost"]) for own in report["next_tests"]]
    return (
        f"<p><b>{report['status']}</b> after {report['elapsed']:.3g} s. "
        f"{escape(' '.join(notes))}</p>"
        + _table(
            ["Fault", "Probability"], [(_named(f), f["probability"]) for f in report["faults"]]
        )
        + _table(["Joint diagnosis", "Probability"], diagnoses)
        + _table(["Next test", "Information (bits)", "Cost"], tests)
        + _table(["Finding", "Impact (bits)", "Probability given the others", ""], findings)
    )


def _named(item: dict[str, Any]) -> str:
    return f"{item['label']} = {item['state_label']}"


def _cell(value: str | float | None) -> str:
    return escape(value) if isinstance(value, str) else "" if value is None else f"{value:.3g}"


def _table(heads: list[str], rows: list[Any]) -> str:
    if not rows:
        return ""
    body = "".join(f"<tr><td>{'</td><td>'.join(map(_cell, row))}</td></tr>" for row in rows[:ROWS])
    head = f"<tr><th>{'</th><th>'.join(heads)}</th></tr>"
    return f'<table class="tex2jax_ignore mathjax_ignore">{head}{body}</table>'
