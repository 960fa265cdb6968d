"""Moves what allure-pytest wrote into the output folder, in step with the final report."""

import json
from pathlib import Path

from dra_conformance.paths import data_dir
from dra_conformance.report.model import Report
from dra_conformance.report.output import OutputFolder

FOLDER = "allure-results"
_STATUSES = {"passed": "passed", "failed": "failed", "error": "broken", "skipped": "skipped", "known-gap": "skipped"}


def publish(raw: Path, report: Report, output: OutputFolder) -> None:
    results = {result.id: result for result in report.checks}
    for file in sorted(raw.glob("*")):
        content = file.read_bytes()
        if file.name.endswith("-result.json"):
            entry = json.loads(content)
            check_id = next((label["value"] for label in entry.get("labels", []) if label["name"] == "as_id"), "")
            # pytest's view is not final: a check may stand down, or its failure turn out to be the cluster's.
            if result := results.get(check_id):
                entry["status"] = _STATUSES[result.outcome]
                if result.reason:
                    entry.setdefault("statusDetails", {})["message"] = f"{result.outcome}: {result.reason}"
                content = json.dumps(entry).encode()
        output.write(f"{FOLDER}/{file.name}", content)
    output.write(f"{FOLDER}/categories.json", (data_dir("reports") / "allure-categories.json").read_bytes())
    facts = {
        "backend": report.environment.backend,
        "kubernetes": report.environment.kubernetes,
        "verdict": report.verdict,
    }
    output.write(
        f"{FOLDER}/environment.properties", "".join(f"{key}={value}\n" for key, value in facts.items()).encode()
    )
