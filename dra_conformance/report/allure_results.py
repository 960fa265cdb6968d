"""Moves what allure-pytest wrote into the output folder, in step with the final report."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dra_conformance.paths import data_dir
from dra_conformance.redaction import each_text, redact, redact_all
from dra_conformance.report import known_failures
from dra_conformance.report.output import ALLURE_FOLDER, OutputFolder
from dra_conformance.text import one_line, printable
from dra_conformance.verdict.model import CheckResult, Report

_STATUSES = {"passed": "passed", "failed": "failed", "error": "broken", "skipped": "skipped", "known-gap": "skipped"}


def redact_in_place(folder: Path, since: float) -> None:
    """allure-pytest writes from the workers, past the controller. Files from before that time are other runs'."""
    for file in folder.glob("*"):
        with suppress(OSError):
            if file.stat().st_mtime >= since - 1 and (content := _redacted(file)) != file.read_bytes():
                file.write_bytes(content)


def _redacted(file: Path, hide: Callable[[str], str] = str) -> bytes:
    content = file.read_bytes()
    if not file.name.endswith(("-result.json", "-container.json")):
        return hide(redact(content.decode(errors="surrogateescape"))).encode(errors="surrogateescape")
    redacted = each_text(json.loads(content, object_hook=_redacted_fields), hide)
    return content if redacted == json.loads(content) else json.dumps(redacted).encode()


def _redacted_fields(entry: dict[str, object]) -> dict[str, object]:
    return entry | {name: redact_all(entry[name]) for name in ("statusDetails", "parameters") if name in entry}


def publish(raw: Path, report: Report, output: OutputFolder, hide: Callable[[str], str] = str) -> None:
    """`hide` takes this machine's paths out of a text."""
    results = {result.id: result for result in report.checks}
    for file in sorted(raw.glob("*")):
        content = _redacted(file, hide)
        if file.name.endswith("-result.json"):
            entry = json.loads(content)
            entry["labels"] = [label for label in entry.get("labels", []) if label["name"] != "host"]
            check_id = next((label["value"] for label in entry.get("labels", []) if label["name"] == "as_id"), "")
            # pytest's view is not final: a check may stand down, or its failure turn out to be the cluster's.
            if result := results.get(check_id):
                entry["status"] = _STATUSES[result.outcome]
                if message := _message(result):
                    entry.setdefault("statusDetails", {}).update(message=message, known=result.is_known)
                entry["name"] = printable(f"{result.id} {result.title}")
                entry["steps"] = _steps(result, entry.get("stop", 0))
                content = json.dumps(entry).encode()
        output.write(f"{ALLURE_FOLDER}/{file.name}", content)
    output.write(f"{ALLURE_FOLDER}/categories.json", (data_dir("reports") / "allure-categories.json").read_bytes())
    environment = report.environment.model_dump(
        include={"backend", "kubernetes", "driver", "harness"}, exclude_none=True
    )
    facts = environment | report.environment.components | report.environment.feature_gates | {"verdict": report.verdict}
    # In a properties file, a space would end a key.
    lines = (f"{key.replace(' ', '_')}={one_line(str(value))}\n" for key, value in facts.items())
    output.write(f"{ALLURE_FOLDER}/environment.properties", "".join(lines).encode())


def _message(result: CheckResult) -> str:
    """The categories go by how it starts."""
    lines = list(filter(None, [result.reason, result.error, str(result.cases or ""), *known_failures.of(result)]))
    return printable(f"{result.outcome}: " + "\n".join(lines)) if lines else ""


def _steps(result: CheckResult, ended_ms: int) -> list[dict[str, object]]:
    """What the check did and waited for. Its timeline ends when its body does."""
    began_ms = ended_ms - 1000 * max((mark.end for mark in result.timeline), default=0)
    went_wrong = "skipped" if result.outcome == "known-gap" else "failed"
    return [
        {
            "name": printable(mark.label),
            "status": went_wrong if mark.bad and mark.lane == "steps" else "passed",
            "start": round(began_ms + 1000 * mark.at),
            "stop": round(began_ms + 1000 * mark.end),
        }
        for mark in result.timeline
        if mark.lane in ("steps", "faults")
    ]
