"""index.html in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright
from support.browser import find
from support.nights import history_of, matrix, run

from dra_conformance.report import compare, html, merge, stored
from dra_conformance.verdict.model import Mark, Measurement
from tools.checkout import CHECKOUT

HOSTILE = "</pre></details>\"'><img src=x onerror=\"document.title='owned'\"><script>document.title='owned'</script>"


@pytest.fixture(scope="module")
def browser():
    program = find()
    assert program, "`make browser` installs Chromium, and CHROMIUM names another."
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def sample():
    return stored.load(CHECKOUT / "reports/sample")


def visit(browser, file):
    page, requests, complaints = browser.new_context(offline=True).new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(file.as_uri())
    assert (requests, complaints) == ([file.as_uri()], [])
    return page


def test_it_loads_nothing_and_its_filters_timelines_and_bars_work(browser, sample, tmp_path):
    (tmp_path / "index.html").write_bytes(html.render(sample.report, sample.evidence))
    page, checks = visit(browser, tmp_path / "index.html"), sample.report.checks
    shown = page.locator(".check:visible")

    assert sample.report.verdict in page.inner_text("h1")
    failed = [check for check in checks if check.outcome == "failed"]
    assert page.locator(".problems a").all_inner_texts() == [check.id for check in failed] != []
    assert shown.count() == sum(check.suite == failed[0].suite for check in checks) < len(checks)
    page.uncheck("input[value=passed]")
    assert shown.count() == sum(check.outcome != "passed" for check in checks)
    page.check("input[value=passed]")
    page.select_option("select", "prepare")
    assert shown.count() == sum(check.suite == "prepare" for check in checks)
    page.select_option("select", "")

    page.fill("input[type=search]", "prep-001")
    shown.locator("summary").first.click()
    failed_calls = shown.locator(".row.bad:has(i.calls) p").all_inner_texts()
    assert ["firmware busy" in text for text in failed_calls] == [True, True]

    page.fill("input[type=search]", "ACCT-001")
    shown.locator("summary").first.click()
    claimed, limit = (shown.locator(part).bounding_box() for part in (".bar .claimed", ".bar b"))
    assert claimed["x"] + claimed["width"] > limit["x"] + 50
    assert "booked 1 CPU beyond it" in shown.inner_text()


def test_a_drivers_text_stays_text_and_a_huge_log_is_cut(browser, sample, tmp_path):
    report, check = sample.report, sample.report.checks[0]
    for field in ("reason", "title", "hint", "rerun", "suite"):
        setattr(check, field, HOSTILE)
    check.outcome, check.source, check.evidence = "failed", "javascript:alert(1)", [HOSTILE]
    check.timeline, check.measurements = [Mark(lane="calls", label=HOSTILE, at=1)], [Measurement(name=HOSTILE, value=1)]
    report.problem, report.environment.profile = HOSTILE, {"x": HOSTILE}
    (tmp_path / "index.html").write_bytes(html.render(report, lambda _: "x" * 5_000_000 + HOSTILE))

    page = visit(browser, tmp_path / "index.html")

    assert (page.locator("img, a[href^=javascript]").count(), page.locator("script").count()) == (0, 1)
    first = page.locator(".check").first
    assert first.locator("dd pre").inner_text() == HOSTILE
    assert [text.endswith(HOSTILE) for text in first.locator(".row p").all_inner_texts()] == [True, True]
    assert "earlier characters were cut" in first.locator(".inner pre").text_content()
    assert (tmp_path / "index.html").stat().st_size < 1_000_000


def test_the_statement_links_to_its_checks_and_fits_a_phone(browser, tmp_path):
    report = merge.merge([stored.load(CHECKOUT / "tests/data/report-0.1.0.json").report])
    report.statements[0].driver_version = HOSTILE
    report.statements[0].driver_digest = f"sha256:{'a1' * 32}"
    (tmp_path / "index.html").write_bytes(html.render(report, str))
    page = visit(browser, tmp_path / "index.html")
    page.set_viewport_size({"width": 375, "height": 700})

    core = page.locator(".features tr", has=page.get_by_text("core", exact=True))
    assert core.locator(".badge").inner_text() == "fails"
    assert HOSTILE in page.inner_text("header")
    assert page.evaluate("document.querySelector('header').scrollWidth") <= 375
    core.get_by_text("1 passed").click()
    core.get_by_role("link", name="LIFE-004").click()
    expect(page.locator(".check[data-id=LIFE-004]")).to_have_attribute("open", "")


def test_a_history_fits_a_phone_and_leads_to_the_failure_of_the_right_environment(browser, tmp_path):
    def night(day):
        return matrix(run("F", day=day), run("F" if day > 38 else ".", day=day, driver=HOSTILE))

    nights = [night(day) for day in range(1, 41)]
    set_up = [Mark(lane="pods", label="set-up", at=at) for at in range(100)]
    nights[-1].checks[1].timeline = [*set_up, Mark(lane="steps", label="the wait", at=100, until=120, bad=True)]
    content = html.render(nights[-1], str, compare.compare(nights[0], nights[-1]), history_of(*nights))
    (tmp_path / "index.html").write_bytes(content)
    page = visit(browser, tmp_path / "index.html")
    page.set_viewport_size({"width": 375, "height": 700})

    row = page.locator(".history .nights", has_text="last passed on 2027-02-07")
    assert [row.locator(f".cell.{outcome}").count() for outcome in ("passed", "failed")] == [38, 2]
    assert (page.locator("img").count(), page.locator(".changes li").count()) == (0, 1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    row.get_by_role("link").click()
    expect(page.locator(".row.failure")).to_be_in_viewport()
    assert page.locator(".row.failure p").inner_text().endswith("the wait")
    page.get_by_text("96 earlier entries").click()
    assert page.locator(".row:visible", has_text="set-up").count() == 100
