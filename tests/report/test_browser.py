"""The pages as a browser shows them."""

import re
import shutil

import pytest
from report.computed import simulated

from metagrove.report import write_index, write_simulation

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


@pytest.fixture(scope="module")
def simulation_folder(tmp_path_factory, handedness):
    reports = tmp_path_factory.mktemp("reports")
    results = simulated(k=[5, 10, 20], effect=[0.2, 0.5], tau2=[0, 0.1])
    write_simulation(results, reports / "simulations" / "planned")
    write_index([handedness[0]], [results], reports)
    return reports / "simulations" / "planned"


def numbers(text):
    return [float(found.replace("−", "-")) for found in re.findall(r"(?<![\w.])−?\d+\.?\d*", text)]


def rows(page, table):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator(f"#table-{table} tbody tr").evaluate_all(cells)


@pytest.mark.parametrize("name", ["handedness", "crowded", "simulation"])
def test_nothing_scrolls_sideways_overlaps_or_is_cut_off(visit, request, name):
    page = visit(request.getfixturevalue(f"{name}_folder"))
    for width in (400, 760):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(STICKING_OUT) == []
    assert page.evaluate(COLLISIONS) == []
    # The widest font that a figure may be shown in is the one of its PDF and PNG.
    page.add_style_tag(content="svg text { font-family: 'DejaVu Sans', Arial, sans-serif }")
    assert page.evaluate(COLLISIONS) == []


def test_the_numbers_on_the_page_are_those_of_the_results(visit, handedness, handedness_folder):
    page, results = visit(handedness_folder), handedness[0]
    tree, pooled = results["trees"]["random"], results["pooled"]

    def agree(cells, record, keys):
        expected = [record[key] for key in keys.split()]
        assert numbers(" ".join(cells)) == pytest.approx(expected, abs=0.0005)

    facts = dict(rows(page, "pooled"))
    agree([facts["Log odds ratio (95% CI)"]], pooled, "estimate ci_low ci_high")
    agree([facts["τ² (95% CI)"]], pooled, "tau2 tau2_low tau2_high")
    agree(rows(page, "trees")[0][2:6], tree, "p_permutation leaves tau2 q_between")
    for shown, term in zip(
        rows(page, "coefficients"), results["regression"]["coefficients"], strict=True
    ):
        agree(shown[1:3], term, "estimate ci_low ci_high se")
    for shown, step, cv in zip(rows(page, "path_random"), tree["path"], tree["cv"], strict=True):
        agree(shown[1:], step | cv, "leaves q_between tau2 error se votes")
    drawn = page.locator("#figure-tree_random text").all_text_contents()
    in_figure = [text for text in drawn if " to " in text]
    for shown, text, group in zip(
        rows(page, "subgroups_random"), in_figure, tree["subgroups"], strict=True
    ):
        assert shown[0] == group["rule"]
        agree(
            shown[1:6], group, "studies estimate se adjusted_low adjusted_high naive_low naive_high"
        )
        agree([text], group, "estimate adjusted_low adjusted_high")
    # The paper's own figures.
    assert {"46.293", "0.120", "0.821", "1.156", "1.808", "2.334"} <= set(
        page.inner_text("main").split()
    )


def test_a_sheets_text_stays_text(visit, crowded_folder):
    page = visit(crowded_folder)
    assert page.inner_text("h1") == "<script>x</script>"
    assert page.locator("script, main b").count() == 0
    assert "$5 to $10 <b>&</b>" in page.locator("#figure-tree_random text").all_text_contents()


def test_every_link_leads_somewhere(visit, handedness_folder, simulation_folder):
    page = visit(handedness_folder)
    for link in page.locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))"):
        if link.startswith("#"):
            assert page.locator(link).count() == 1
        else:  # the workflow writes results.json
            assert link == "results.json" or (handedness_folder / link).is_file()
    page = visit(simulation_folder.parent.parent)
    assert page.get_by_text("Handedness").get_attribute("href") == "bourassa1996/index.html"
    page.get_by_role("link", name="planned").click()
    assert len(rows(page, "power")) == 12
