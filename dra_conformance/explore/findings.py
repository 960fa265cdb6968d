"""How a sweep hands its failures to the plugin."""

from dra_conformance.verdict.observation import Symptom


class CasesFailed(AssertionError):
    def __init__(self, symptoms: list[Symptom]) -> None:
        super().__init__("\n".join(f"{symptom.done}: {symptom.seen}" for symptom in symptoms[:10]))
        self.symptoms = tuple(symptoms)
