import re
import shutil

import pytest

import ktf
from ktf.report import evidence, write_report

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
QUIET += ["--disable-background-networking", "--disable-component-update"]
MARKUP = '</script><img src=x onerror="document.title=1"><!--{{7*7}}'
NAMES = {"s1": MARKUP, "s2": "李雷", "s3": "مريم", "s4": "Zoë", "s5": "__proto__"}


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def log():
    log = ktf.simulate(students=60, answers=30, skills=30, items=30).log.replace({"student": NAMES})
    log["skills"] = [[f"{MARKUP}skill" if own[0] == "skill7" else own[0]] for own in log["skills"]]
    return log.assign(item=MARKUP + log["item"]).replace({"class": {"class3": f"{MARKUP}class"}})


@pytest.fixture(scope="module")
def mastery(trained, log):
    table = trained("dkt").mastery(log)
    judged = (table["attempts"] >= 3) & table["skill"].isin(trained("dkt").model.vocabulary.skills)
    return table.assign(percent=(100 * table["probability"]).round().astype(int), judged=judged)


@pytest.fixture(scope="module")
def report(trained, log, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(trained("dkt"), log, path)
    return path


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True).new_page()


@pytest.fixture
def page(tab, report):
    """The open report. Whatever a test does, nothing may be fetched, no script may fail and no id may become markup."""
    faults = []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    tab.goto(report.as_uri())
    expect(tab.locator("#over-time")).to_be_visible()
    yield tab
    assert not faults and not tab.locator("img").count() and tab.title().startswith("Mastery report")


def students_shown(page):
    return page.locator(".map tbody th").all_text_contents()


def test_the_heat_map_shows_mastery_and_sets_unpractised_skills_apart(page, mastery):
    table, skills = mastery.set_index(["student", "skill"]), page.locator(".map thead th").all_text_contents()
    cells = [table.loc[student, skill] for student in students_shown(page) for skill in skills]
    expected = [f"{c['percent']:.0f}{'%' if c['judged'] else '?'}" if c["attempts"] else "" for c in cells]
    assert len(cells) == 625 and page.locator(".map .cell").all_text_contents() == expected
    assert page.locator(".map .unpractised").count() == expected.count("")
    expect(page.locator(".map .unpractised").first).to_have_css("background-image", re.compile("gradient"))
    expect(page.locator(".map button.cell").first).to_have_css("background-image", "none")


def test_paging_reaches_everyone_and_a_class_narrows_them(page, log):
    seen = students_shown(page)
    for _ in range(2):
        page.locator("#heatmap").get_by_label("Next students").click()
        seen += students_shown(page)
    assert sorted(seen) == sorted(log["student"].unique())
    page.locator("#heatmap").get_by_label("Next skills").click()
    expect(page.locator(".map thead th")).to_have_count(5)
    page.select_option("#class", label=f"{MARKUP}class")
    page.select_option("#order", "name")
    assert students_shown(page) == [f"s{number}" for number in range(51, 61)]
    expect(page.locator("#students-summary")).to_contain_text("of 10 students")


def test_those_with_the_most_weak_skills_need_attention(page, mastery):
    weak = mastery.query("judged and percent < 50")
    expect(page.locator("#students-summary")).to_contain_text(f"{weak['student'].nunique()} of 60 students")
    for kind in ("student", "skill"):
        name, share = page.locator(f"#weak-{kind}s tbody td").all_text_contents()[:2]
        counts = weak[kind].value_counts()
        assert int(share.split()[0]) == counts[name] == counts.max()
    page.locator("#weak-skills .link").first.click()
    assert set(students_shown(page)[: counts.max()]) == set(weak[weak["skill"] == name]["student"])


def test_ids_in_any_script_are_found_and_stay_text(page):
    for typed, name in {"<img": MARKUP, "李": "李雷", "مريم": "مريم", "ZOE": "Zoë", "proto": "__proto__"}.items():
        page.fill("#find-student", typed)
        assert students_shown(page) == [name]
        page.locator(".map tbody .link").click()
        expect(page.locator("#student-name bdi")).to_have_text(name)
    expect(page.locator("#hard td").first).to_contain_text(MARKUP)
    page.fill("#find-student", "nobody")
    expect(page.locator("#heatmap")).to_have_text("No student matches.")


def test_a_cell_opens_the_answers_behind_it(page, log, mastery):
    cell = mastery.sort_values("attempts").iloc[-1]
    own = log[(log["student"] == cell["student"]) & (log["skills"].str[0] == cell["skill"])]
    page.fill("#find-student", cell["student"])
    page.fill("#find-skill", cell["skill"])
    page.locator(".map .cell").first.click()
    story = page.locator("#skill-story")
    expect(story.locator("h3").first).to_have_text(f"{cell['skill']}: {cell['percent']}%")
    expect(story).to_contain_text(f"{own['correct'].sum()} right and {(1 - own['correct']).sum()} wrong")
    expect(story.locator("#over-time title")).to_have_count(len(own))
    expect(story.locator(".drivers li").first).to_have_text(re.compile(r"Got question .* from \d+% to \d+%"))
    text = story.text_content()
    moves = [int(by) * (1 if way == "raised" else -1) for way, by in re.findall(r"(raised|lowered) it by (\d+)", text)]
    assert int(re.search(r"starts at (\d+)%", text)[1]) + sum(moves) == cell["percent"]
    story.get_by_text("List the answers").click()
    assert story.locator("tbody td:nth-child(3)").all_inner_texts() == own["item"][:10].tolist()


def test_trust_is_told_in_plain_words_with_the_figures_beside(page, trained):
    metrics, section = trained("dkt").metrics, page.locator("#trust")
    scores = [f"{100 * auc:.0f} in 100" for auc in (metrics["test"]["auc"], metrics["baseline"]["auc"], 0.5)]
    assert section.locator("td.number").all_text_contents() == scores
    expect(section.locator("#calibration circle")).to_have_count(len(metrics["test"]["calibration"]))
    assert page.inner_text("body").count("AUC") == 1


def test_a_report_that_measures_in_stretches_says_so(page, trained, log, tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "MOST_WORK", 10)
    write_report(trained("dkt"), log, tmp_path / "coarse.html", student="s9")
    page.goto((tmp_path / "coarse.html").as_uri())
    expect(page.locator("#skill-story")).to_contain_text("measured over 3 at a time")


def test_a_report_on_one_student_opens_on_them(page, trained, log, tmp_path):
    write_report(trained("dkt"), log, tmp_path / "one.html", student=MARKUP)
    page.goto((tmp_path / "one.html").as_uri())
    expect(page.locator("#student-name bdi")).to_have_text(MARKUP)
    other = page.locator("#student-skills .link").nth(1)
    name = other.text_content()
    other.click()
    expect(page.locator("#skill-story h3 bdi")).to_have_text(name)
    expect(page.locator("#overview, #items")).to_have_count(0)
