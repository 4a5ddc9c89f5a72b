"""The pages as a browser shows them."""

import shutil

import numpy as np
import pytest
from report import made_up

import metagrove as mg
from metagrove.report.sections.review import review_document
from metagrove.report.writing import write_document

# Pairs of a figure's texts that overlap, and texts that leave their figure.
COLLISIONS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
  const frame = svg.getBoundingClientRect();
  const texts = [...svg.querySelectorAll("text")]
    .map(t => [t.textContent, t.getBoundingClientRect()]);
  const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  // A text's box includes the space between lines.
  const meet = (a, b) => shared(a, b, "left", "right") > 0.35 * Math.min(a.width, b.width, 4)
    && shared(a, b, "top", "bottom") > 0.35 * Math.min(a.height, b.height)
    && !(a.height > 2 * a.width && b.height > 2 * b.width);
  return texts.flatMap(([text, box], at) => [
    ...(box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 2
        || box.bottom > frame.bottom + 2 ? [text] : []),
    ...texts.slice(0, at).filter(([, other]) => meet(box, other)).map(([other]) => [text, other]),
  ]);
})"""
STICKING_OUT = """() => [...document.querySelectorAll("body, figure.table, td, th")]
  .filter(e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > innerWidth)
  .map(e => e.id || e.textContent.slice(0, 40))"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.skip("there is no Chromium on the PATH")
    with playwright.sync_playwright() as running:
        yield running.chromium.launch(executable_path=executable)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails on any console message or request for another file."""
    page, events = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(str(error)))
    page.on("request", lambda request: request.is_navigation_request() or events.append(request))

    def visit(folder):
        page.goto((folder / "index.html").as_uri())
        return page

    yield visit
    page.close()
    assert events == []


def written(factory, sheet, plan):
    results, folder = mg.analyse(sheet, threads=1, **plan), factory.mktemp("report")
    write_document(review_document(results), folder)
    return results, folder


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    sheet, plan = made_up.twelve_trials()
    return written(tmp_path_factory, sheet[sheet["Outcome"] != "Muscle pain"], plan)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    return written(tmp_path_factory, *made_up.twelve_subgroups(320))


@pytest.mark.parametrize("name", ["trials", "crowded"])
def test_nothing_scrolls_sideways_overlaps_or_is_cut_off(visit, request, name):
    page = visit(request.getfixturevalue(name)[1])
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    for width in (360, 760, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(STICKING_OUT) == []
    assert page.evaluate(COLLISIONS) == []
    # The widest font that a figure may be shown in is the one of its PDF and PNG.
    page.add_style_tag(content="svg text { font-family: 'DejaVu Sans', sans-serif !important }")
    assert page.evaluate(COLLISIONS) == []


def test_text_table_and_figures_give_one_pooled_estimate(visit, trials):
    results, folder = trials
    page, pooled = visit(folder), results.outcomes["Stroke"].pooled
    value, low, high = np.exp([pooled.estimate, pooled.ci_low, pooled.ci_high])
    assert f"{value:.2f} (95%\u00a0CI {low:.2f} to {high:.2f})" in page.inner_text("main")
    for place in ("table-outcomes td", "figure-outcomes text", "figure-Stroke_forest text"):
        texts = page.locator(f"#{place}").all_text_contents()
        assert f"{value:.2f} ({low:.2f} to {high:.2f})" in texts


def test_a_link_into_the_supplement_unfolds_it(visit, trials):
    page = visit(trials[1])
    link = page.locator("a.see", has_text=" S").first
    target = page.locator(link.get_attribute("href"))
    assert not target.is_visible()
    link.click()
    target.wait_for(state="visible", timeout=10_000)


def test_a_phone_can_enlarge_a_figure_until_it_is_legible(visit, trials):
    page = visit(trials[1])
    figure = page.locator("#figure-Stroke_forest")
    figure.get_by_text("Enlarge").click()
    assert figure.locator("svg text").first.bounding_box()["height"] >= 11
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_sheets_text_stays_text(visit, crowded):
    page = visit(crowded[1])
    assert page.inner_text("h1") == "<script>x</script>"
    assert page.locator("script, main b").count() == 0
    assert "$5 to $10 <b>&</b>" in page.locator("#figure-tree_random text").all_text_contents()


def test_every_link_leads_somewhere(visit, trials):
    page, folder = visit(trials[1]), trials[1]
    ids = page.locator("[id]").evaluate_all("all => all.map(each => each.id)")
    for link in page.locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))"):
        if link.startswith("#"):
            assert ids.count(link[1:]) == 1
        else:  # the workflow writes results.json
            assert link == "results.json" or (folder / link).is_file()
