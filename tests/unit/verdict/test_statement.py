"""The statement: its rules, on a made-up catalogue, and every format that shows it."""

import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.cli import Results
from support.made_up_catalogue import CATALOGUE, result, run_of, stating_by

from dra_conformance.catalogue import checks
from dra_conformance.errors import UsageError
from dra_conformance.report import badge, html, markdown, merge, older, terminal
from dra_conformance.report.output import OutputFolder
from dra_conformance.skips import SkipKind
from dra_conformance.verdict import rule
from dra_conformance.verdict.model import CheckResult, Environment, Hardware, PatchSummary, Report
from tools.checkout import CHECKOUT

RELEASED = CHECKOUT / "tests/data/report-0.1.0.json"
HOSTILE = '</text></td><script>x</script>"|[a](b) `c` *d* &amp; [bold]\x1b[2J\x00\n# e'
LACKS = {
    "outcome": "skipped",
    "skip_kind": "not-offered",
    "lacks": "feature",
    "reason": "the driver writes no status.devices",
}
PROFILE = LACKS | {"lacks": "profile", "reason": "the profile has no `previous`"}
REFUSES = LACKS | {"lacks": "refused", "reason": "the driver refuses admin access: no"}
PASSED, FAILED, ERROR, GAP = ({"outcome": outcome} for outcome in ("passed", "failed", "error", "known-gap"))
FLAKY = PASSED | {"rounds": ["passed", "skipped"]}
ONE_CASE = PASSED | {"case": "kill at 3"}
NOT_RUN = None


def skip(kind):
    return {"outcome": "skipped", "skip_kind": kind}


@pytest.fixture(scope="class")
def made_up_catalogue():
    with stating_by(CATALOGUE):
        yield


def features(report, run=0):
    return {feature.name: feature for feature in report.statements[run].features}


def statuses(report):
    return {one.label: {feature.name: feature.status for feature in one.features} for one in report.statements}


def badge_text(report):
    return [text.text for text in ElementTree.fromstring(badge.render(report)).findall("{*}text")]


def stored(*reports):
    return Report.model_validate_json(merge.merge(list(reports)).model_dump_json())


endings = st.sampled_from(
    [
        *[PASSED] * 12,
        *[LACKS, PROFILE, REFUSES, NOT_RUN] * 2,
        *(FAILED, ERROR, GAP, FLAKY, ONE_CASE),
        *(skip(kind) for kind in SkipKind if kind not in (SkipKind.NOT_OFFERED, SkipKind.SUPERSEDED)),
    ]
)
whole_runs = st.fixed_dictionaries({check.id: endings for check in CATALOGUE})


@pytest.mark.usefixtures("made_up_catalogue")
class TestRules:
    @pytest.mark.parametrize(
        ("must", "should", "status", "reason"),
        [
            (PASSED, PASSED, "conforms", None),
            (PASSED, LACKS, "conforms", "without ADMIN-2: the driver writes no status.devices"),
            (PASSED, PROFILE, "not-tested", PROFILE["reason"]),
            (REFUSES, PASSED, "conforms", "without ADMIN-1: the driver refuses admin access: no"),
            (PASSED, FAILED, "fails", "ADMIN-2"),
            (PASSED, FLAKY, "fails", "ADMIN-2"),
            (REFUSES, FAILED, "fails", "ADMIN-2"),
            (FAILED, NOT_RUN, "fails", "ADMIN-1"),
            (LACKS, LACKS, "not-supported", LACKS["reason"]),
            (REFUSES, PROFILE, "not-supported", REFUSES["reason"]),
            (REFUSES, skip("unverifiable"), "not-supported", REFUSES["reason"]),
            (REFUSES, NOT_RUN, "not-supported", REFUSES["reason"]),
            (PROFILE, PROFILE, "not-tested", PROFILE["reason"]),
            (LACKS, PROFILE, "not-tested", PROFILE["reason"]),
            (LACKS, NOT_RUN, "not-tested", "some checks were not run"),
            (NOT_RUN, NOT_RUN, "not-tested", "not run"),
            (PASSED, NOT_RUN, "not-tested", "some checks were not run"),
            (PASSED, ERROR, "not-tested", "a check ended in an error"),
            (PASSED, GAP, "not-tested", "a known gap of Kubernetes"),
            (PASSED, ONE_CASE, "not-tested", "only one case of a sweep was played"),
            (PASSED, skip("waived"), "not-tested", "waived"),
            (skip("not-in-version"), PASSED, "not-tested", "not in this version of Kubernetes"),
        ],
    )
    def test_a_named_feature(self, must, should, status, reason):
        found = features(run_of({"ADMIN-1": must, "ADMIN-2": should}))["admin-access"]
        assert (found.status, found.reason) == (status, reason)

    @settings(max_examples=300)
    @given(whole_runs)
    def test_a_named_feature_conforms_only_if_each_check_passed_or_was_not_offered(self, ends):
        for name, feature in features(run_of(ends)).items():
            ids = [check.id for check in CATALOGUE if check.feature == name]
            own = [ends[id] for id in ids]
            assert sorted([*feature.passed, *feature.failed, *feature.left]) == sorted(ids)
            if name != "core":
                earned = PASSED in own and all(end in (PASSED, LACKS, REFUSES) for end in own)
                assert (feature.status == "conforms") == earned
                assert (feature.status == "fails") == (FAILED in own or FLAKY in own)

    @settings(max_examples=300)
    @given(st.tuples(endings, endings, endings), st.booleans(), st.sampled_from([None, None, None, "killed"]))
    def test_the_core_goes_by_the_verdicts_rule(self, ends, strict, problem):
        core = dict(zip(("REG-1", "REG-2", "REG-3", "REG-4"), (*ends, NOT_RUN), strict=True))
        report = run_of(core, problem=problem, strict=strict)
        status = features(report)["core"].status

        if report.verdict == "passed" and PASSED in ends[:2] and ONE_CASE not in ends[:2]:
            assert status == "conforms"
        else:
            assert status in {"failed": ["fails"], "error": ["not-tested", "fails"]}.get(report.verdict, ["not-tested"])

    @pytest.mark.parametrize("kind", ["too-few-nodes", "not-in-version", "missing-feature"])
    def test_what_the_cluster_lacks_for_a_named_feature_leaves_the_verdict_alone(self, kind):
        report = run_of({"ADMIN-1": skip(kind)})
        assert (rule.judge(report), features(report)["admin-access"].status) == (("passed", 0), "not-tested")

    @pytest.mark.parametrize(("id", "kind"), [("REG-1", "too-few-nodes"), ("REG-1", "waived"), ("ADMIN-1", "waived")])
    def test_other_skipped_musts_make_it_partial(self, id, kind):
        assert rule.judge(run_of({id: skip(kind)})) == ("partial", 4)

    def test_a_slow_check_that_did_not_run_costs_only_a_named_feature(self):
        report = run_of({"REG-4": NOT_RUN, "ROLL-2": NOT_RUN})
        assert (report.verdict, features(report)["core"].status) == ("passed", "conforms")
        assert (features(report)["upgrade"].status, features(report)["upgrade"].reason) == (
            "not-tested",
            "it needs --slow",
        )

    def test_nothing_conforms_in_a_run_that_broke_off(self):
        assert {feature.status for feature in features(run_of(problem="killed")).values()} == {"not-tested"}

    def test_behaviour_suites_alone_make_no_statement(self):
        only = CheckResult(id="PREP-001", suite="prepare", title="t", level="must", outcome="passed")
        assert stored(Report(verdict="passed", environment=Environment(), checks=[only])).statements == []


@pytest.mark.usefixtures("made_up_catalogue")
class TestStoredReports:
    @given(whole_runs, st.sets(st.sampled_from([check.id for check in CATALOGUE])))
    def test_shards_state_what_the_whole_run_does(self, ends, first):
        shards = [
            run_of({id: end if (id in first) == side else NOT_RUN for id, end in ends.items()})
            for side in (True, False)
        ]
        assert statuses(stored(*shards)) == statuses(stored(*reversed(shards))) == statuses(run_of(ends))

    @pytest.mark.parametrize(("newer", "name"), [("ADMIN-2", "admin-access"), ("REG-2", "core")])
    def test_an_older_report_claims_nothing_that_has_gained_a_check(self, newer, name):
        checks = [one.model_copy(update={"feature": None}) for one in run_of().checks if one.id != newer]
        written = Report(verdict="passed", environment=Environment(driver="d"), checks=checks)
        report = stored(older.migrated(written.model_dump()))

        found = features(report)
        assert (found[name].status, found[name].left, report.verdict) == ("not-tested", [newer], "passed")
        assert {feature.status for other, feature in found.items() if other != name} == {"conforms"}

    def test_a_newer_reports_own_features_and_checks_count(self):
        report = run_of()
        report.checks.append(result("NEW-1", feature="teleport"))
        report.deselected, report.deselected_features = ["ADMIN-9"], {"ADMIN-9": "admin-access"}
        found = features(stored(report))
        assert (found["teleport"].status, found["admin-access"].status) == ("conforms", "not-tested")

    def test_a_stored_statement_is_not_believed(self):
        report = run_of({"ADMIN-1": FAILED}).model_copy(update={"statements": run_of().statements})
        assert features(stored(report))["admin-access"].status == "fails"

    def test_a_whole_sweep_makes_up_for_one_case(self):
        one, whole = run_of({"ADMIN-1": ONE_CASE}), run_of()
        assert statuses(stored(one, whole)) == statuses(stored(whole, one)) == statuses(whole)

    @pytest.mark.parametrize(
        ("other", "words"),
        [
            ({"driver_version": "v2"}, "version v2"),
            ({"driver_digest": "sha256:b0b0"}, "digest b0b0"),
            ({"driver_digest": None}, "digest unknown"),
        ],
    )
    def test_one_build_does_not_fill_in_for_another(self, other, words):
        whole = stored(run_of({"ADMIN-1": NOT_RUN}), run_of({"ADMIN-2": NOT_RUN}, **other))
        assert [features(whole, run)["admin-access"].status for run in (0, 1)] == ["not-tested"] * 2
        assert whole.statements[1].label.endswith(words)

    def test_shards_that_each_built_the_driver_make_one_run_of_no_known_digest(self):
        others = dict.fromkeys((check.id for check in CATALOGUE if check.id != "ADMIN-2"), NOT_RUN)
        whole = stored(run_of(others, driver_digest="sha256:b0b0"), run_of({"ADMIN-2": NOT_RUN}))
        assert [(one.driver_digest, one.verdict) for one in whole.statements] == [(None, "passed")]

    def test_a_shard_that_never_met_the_driver_joins_its_run(self):
        others = dict.fromkeys(check.id for check in CATALOGUE)
        skipped = run_of(others | {"ADMIN-2": LACKS}, driver_version=None, driver_digest=None)
        whole = stored(skipped, run_of({"ADMIN-2": NOT_RUN}))
        assert [(one.driver_version, one.verdict) for one in whole.statements] == [("v1.2.3", "passed")]
        assert features(whole)["admin-access"].status == "conforms"

    def test_a_driver_that_is_rebuilt_between_rounds_gets_no_pass(self):
        whole = merge.join_rounds([run_of(), run_of(driver_digest="sha256:b0b0")])
        assert (whole.verdict, features(whole)["core"].status) == ("error", "not-tested")


def plain(report):
    return terminal.summary(report).plain


def page(report):
    return html.render(report, str).decode()


@pytest.mark.usefixtures("made_up_catalogue")
class TestFormats:
    @pytest.mark.parametrize("render", [plain, page, markdown.render])
    def test_each_names_what_was_tested_and_each_status(self, render):
        report = run_of({"ADMIN-2": FAILED, "ROLL-1": PROFILE, "ROLL-2": PROFILE, "STAT-1": LACKS})
        text = " ".join(re.sub(r"<[^>]*>|[|*]", " ", render(report)).split())

        facts = ("gpu.example.com", "v1.2.3", report.environment.driver_digest, "program plugin", "v1.34.3", "0.9.0")
        assert [fact for fact in facts if fact not in text] == []
        said = {"core": "conforms", "admin-access": "fails", "upgrade": "not tested", "device-status": "not supported"}
        for name, status in said.items():
            assert (f"{status} {name}" if render is plain else f"{name} {status}") in text

    @pytest.mark.parametrize("render", [plain, page, markdown.render])
    def test_each_gives_the_chart_its_patches_and_the_hardware(self, render):
        patch = PatchSummary(target="DaemonSet d", fields=["spec.template.spec.hostNetwork", "spec.minReadySeconds"])
        install = {"driver_chart": "gpu 0.3.0", "driver_version_source": "the tag", "patches": [patch]}
        report = run_of(backend="native", hardware=Hardware(in_reach=False, stand_ins=["mockd"]), **install)
        on_hardware = run_of(backend="native", hardware=Hardware(in_reach=True))

        def words(*reports):
            return " ".join(re.sub(r"<[^>]*>|[|*\\]", " ", render(stored(*reports))).split())

        said = ("v1.2.3 (the tag)", "gpu 0.3.0", "DaemonSet d: hostNetwork, spec.minReadySeconds", "not real", "mockd")
        assert [fact for fact in said if fact not in words(report)] == []
        assert "hardware" not in words(run_of())
        assert len(stored(report, on_hardware).statements) == 2
        assert [fact for fact in ("not real", "in reach") if fact not in words(report, on_hardware, run_of())] == []

    @pytest.mark.parametrize(
        ("known", "words"),
        [
            (
                {"in_reach": False, "set_up_by_hook": True},
                "not real: the node could read the machine's /sys, but lacked its /dev",
            ),
            (
                {"in_reach": False, "real_cores": True},
                "only CPU cores were real: the node could read the machine's /sys",
            ),
            ({"in_reach": True, "stand_ins": ["a", "b"]}, "the node's own was in reach; stand-ins: a, b"),
            ({"in_reach": True, "set_up_by_hook": True}, "the node's own was in reach; hooks.setUp may have faked"),
        ],
    )
    def test_of_the_hardware_only_what_is_known_is_said(self, known, words):
        assert run_of(hardware=Hardware(**known)).statements[0].facts()["hardware"].startswith(words)

    def test_runs_of_two_charts_stay_apart(self):
        whole = stored(run_of(driver_chart="gpu 0.3.0"), run_of(driver_chart="gpu 0.4.0"))
        assert [one.label.rpartition(", ")[2] for one in whole.statements] == ["chart gpu 0.3.0", "chart gpu 0.4.0"]

    @pytest.mark.parametrize("render", [plain, page, markdown.render])
    def test_each_puts_runs_side_by_side(self, render):
        whole = stored(run_of(), run_of({"ADMIN-2": FAILED, "STAT-1": LACKS}, driver_version="v2"))
        text = " ".join(re.sub(r"<[^>]*>|[|*]", " ", render(whole)).split())
        for row in ("version v1.2.3 v2", "admin-access conforms fails", "device-status conforms not supported"):
            assert row in text

    @pytest.mark.parametrize(
        ("runs", "says"),
        [
            ([{}], "passed: core + 3 features"),
            ([{"ADMIN-2": FAILED, "STAT-1": LACKS}], "passed: core + 1 feature; 1 failing"),
            ([{"ADMIN-1": FAILED}], "failed"),
            ([{"REG-1": NOT_RUN}], "partial"),
            ([{"REG-3": ERROR}], "error"),
            ([{"REG-1": ONE_CASE}], "partial"),
            ([{}, {"STAT-1": LACKS}], "passed: core + 2 features"),
            ([{}, {"REG-1": FAILED}], "failed"),
        ],
    )
    def test_the_badge_says_what_holds_for_every_run(self, runs, says):
        whole = stored(*(run_of(ends, kubernetes=f"v1.3{4 + number}.0") for number, ends in enumerate(runs)))
        tested = "gpu.example.com v1.2.3, Kubernetes v1.34.0" + ", v1.35.0" * (len(runs) - 1)
        assert badge_text(whole) == ["DRA conformance", tested, says]

    @pytest.mark.parametrize("others", [0, 1])
    def test_a_drivers_text_stays_text(self, others):
        named = dict.fromkeys(("driver", "driver_version", "driver_digest", "driver_artifact"), HOSTILE)
        report = run_of({"STAT-1": LACKS | {"reason": HOSTILE}}, **named)
        report.checks.append(result("NEW-1", feature=HOSTILE))
        whole = stored(report, *[run_of()] * others)

        assert page(whole).count("<script>") == 1
        assert not {"\x1b", "\x00"} & set(plain(whole) + page(whole) + markdown.render(whole))
        assert len(ElementTree.fromstring(badge.render(whole))) == len(ElementTree.fromstring(badge.render(run_of())))
        rendered = MarkdownIt("js-default", {"html": True}).render(markdown.render(whole))
        assert not re.search(r"<(script|a|code|h1|/text)\b|<em>d<", rendered)
        assert "<td>&lt;/text&gt;&lt;/td&gt;&lt;script&gt;x&lt;/script&gt;&quot;|[a](b) `c` *d* &amp;amp;" in rendered

    def test_an_earlier_badge_goes_and_a_strangers_stays(self, tmp_path):
        folder, file = OutputFolder(tmp_path), tmp_path / "badge.svg"
        folder.open()
        folder.write_report(run_of())
        assert (b"passed" in file.read_bytes(), folder.badge_note(run_of())) == (True, "")

        folder.open()
        assert not file.exists()
        file.write_text("<svg/>")
        folder.write_report(run_of())
        assert file.read_text() == "<svg/>"
        assert "is left as it is" in folder.badge_note(run_of())


@pytest.mark.parametrize(
    ("words", "names", "slow", "ids"),
    [
        ([], ["Admin-Access"], False, ["ADMIN-1", "ADMIN-2"]),
        (["conformance"], ["upgrade", "device-status"], False, ["STAT-1", "ROLL-1"]),
        (["reg-2"], ["upgrade"], True, ["REG-2", "ROLL-1", "ROLL-2"]),
    ],
)
def test_selecting_by_feature(monkeypatch, words, names, slow, ids):
    monkeypatch.setattr(checks, "catalogue", lambda: CATALOGUE)
    assert [check.id for check in checks.select(words, slow=slow, features=names)] == ids
    with pytest.raises(UsageError, match=r"Did you mean upgrade\? The features are core, admin-access, "):
        checks.select(words, features=[*names, "upgrades"])


def test_list_run_and_plain_pytest_take_a_feature(cli):
    core = [check for check in checks.catalogue() if check.feature == "core"]
    listed = json.loads(cli("list", "--json", "--feature=core").expect(0).stdout)
    assert [check["id"] for check in listed] == [check.id for check in core]

    cli.run("--feature=cor").expect_error(2, "Did you mean core?")
    assert not cli.out.exists()

    arguments = [CHECKOUT / "suites/conformance", "--collect-only", "-q", "--dra-feature=core"]
    collected = cli(*arguments, program=[cli.program[0].with_name("pytest")]).expect(0).stdout
    names = [check.location.rpartition("::")[2] for check in core if not check.slow]
    assert sorted(re.findall(r"::(test_\w+)", collected)) == sorted(names)


def test_a_released_report_gets_a_statement_and_a_badge(cli):
    shown = cli("report", RELEASED, "--out=out", "--badge=site/dra.svg").expect(1).stdout

    (stated,) = Results(cli.out).report["statements"]
    core, *named = stated["features"]
    assert (core["status"], core["failed"], stated["driverVersion"]) == ("fails", ["RPC-015"], None)
    assert {feature["status"] for feature in named} == {"not-tested"}
    assert "Statement: gpu.example.com, version unknown, Kubernetes v1.34.3, suite 0.1.0" in shown
    assert (cli.folder / "site/dra.svg").read_bytes() == (cli.out / "badge.svg").read_bytes()


def test_a_badge_replaces_no_other_file(cli):
    (cli.folder / "logo.svg").write_text("<svg/>")
    cli("report", RELEASED, "--badge=logo.svg").expect_error(2, "logo.svg", "left as it is")
    assert (cli.folder / "logo.svg").read_text() == "<svg/>"


def test_coverage_adds_up_over_checks():
    first = {"devices": {"a": None, "b": "it is tainted", "c": "the check ended first"}, "demos": {"x": "no device"}}
    second = {"devices": {"a": "too many", "b": "the check ended first", "c": None}}
    results = [
        CheckResult(
            id=f"OWN-{number}",
            suite="conformance",
            title="",
            level="must",
            outcome="passed",
            feature="core",
            coverage=one,
        )
        for number, one in enumerate((first, second))
    ]

    (statement,) = rule.judged(Report(verdict="passed", environment=Environment(), checks=results)).statements

    facts = statement.facts()
    assert facts["covered"] == "2 of 3 devices, 0 of 1 demos"
    assert facts["not covered"] == "b (it is tainted); x (no device)"
