"""What the figures show, read back from their matplotlib objects."""

import re
from functools import cache
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.text import Text
from report import made_up

import metagrove as mg
from metagrove.measures import MEASURES
from metagrove.report import pictures, plots
from metagrove.report.figures.axis import Axis
from metagrove.report.figures.intervals import BEYOND
from metagrove.report.figures.style import PAGE_HEIGHT, house_style
from metagrove.report.scale import Scale
from metagrove.results.review import TreeFinding

pytestmark = pytest.mark.filterwarnings("ignore:Glyph", "error::RuntimeWarning")


def analysed(sheet, plan, **changes):
    return mg.analyse(sheet, threads=1, **plan | changes)


@cache
def review(name, *arguments):
    return analysed(*getattr(made_up, name)(*arguments))


def drawn(picture):
    with house_style():
        return [page() for page in picture.pages]


def lines_of(figure):
    """The texts of each line of a table, from the top and from the left."""
    lines = {}
    for text in sorted(figure.axes[0].texts, key=lambda text: text.get_position()[::-1]):
        lines.setdefault(round(text.get_position()[1], 1), []).append(text.get_text())
    return [[cell.replace("\u00a0", " ") for cell in line] for line in lines.values()]


def row(figure, label):
    return next(line[1:] for line in lines_of(figure) if line[0] == label)


def marked(ax, marker):
    points = [line.get_xydata() for line in ax.lines if line.get_marker() == marker]
    if marker == "s":
        points = [each.get_offsets() for each in ax.collections if isinstance(each, PathCollection)]
    return np.concatenate(points or [np.empty((0, 2))])


def collisions(figure):
    """Texts that overlap, or that leave the figure."""
    figure.set_dpi(72)
    with house_style():
        renderer = FigureCanvasAgg(figure).get_renderer()
        ticks = [
            tick.label1
            for ax in figure.axes
            for axis in (ax.xaxis, ax.yaxis)
            if ax.axison
            for tick in axis._update_ticks()
        ]
        titles = [axis.label for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)]
        texts = [*ticks, *titles, *(text for ax in figure.axes for text in ax.texts)]
        boxes = [
            (text.get_text(), text.get_window_extent(renderer).padded(-0.3, -1))
            for text in texts
            if text.get_text()
        ]
    frame = figure.bbox.padded(0.5)
    outside = [text for text, box in boxes if frame.count_contains(box.corners()) < 4]
    return outside + [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)]


def test_a_forest_plot_has_each_trials_data_weight_and_the_pooled_model(repository):
    """The BCG trials, with the values that metafor's `rma`, `predict` and `weights` print."""
    sheet = pd.read_csv(repository / "tests" / "data" / "counts" / "bcg.csv")
    effect = {"measure": "RR", **{role: role for role in ("ai", "n1i", "ci", "n2i")}}
    report = {"groups": ["BCG", "Control"], "forest": {"favours": ["BCG", "control"]}}
    baseline = {"method": "REML", "test": "z"}
    found = mg.analyse(sheet, study="study", effect=effect, baseline=baseline, report=report)
    figure = plots.forest(found)
    assert row(figure, "Study 1") == ["4", "123", "11", "139", "0.41 (0.13 to 1.26)", "5.1%"]
    totals = ["1,065", "191,064", "1,510", "166,283"]
    assert row(figure, "Random effects") == [*totals, "0.49 (0.34 to 0.70)", "100.0%"]
    assert row(figure, "Prediction interval") == ["(0.15 to 1.55)"]
    said = " ".join(cell for line in lines_of(figure) for cell in line)
    assert "τ² = 0.313; I² = 92%; Q(12) = 152.23" in said and "z = −3.97" in said
    assert "← Favours BCG" in said and "Favours control →" in said
    (ax,) = figure.axes
    assert (ax.get_xscale(), ax.get_xlabel()) == ("log", "Risk ratio")
    ratios = sheet["ai"] / sheet["n1i"] / (sheet["ci"] / sheet["n2i"])
    assert sorted(marked(ax, "s")[:, 0]) == pytest.approx(sorted(ratios))
    (diamond,) = ax.patches
    assert np.log(diamond.get_xy()[:3, 0]) == pytest.approx([-1.0669, -0.7145, -0.3622], abs=1e-4)


def test_means_keep_the_sheets_digits_and_few_trials_get_the_common_effect_too():
    figure = plots.forest(review("three_trials"))
    assert row(figure, "Trial 01")[:6] == ["12.40", "4.1", "48", "14.90", "4.4", "50"]
    assert row(figure, "Random effects")[:2] == ["185", "183"]
    assert "Prediction interval" not in [line[0] for line in lines_of(figure)]
    weights = 1 / np.array(
        [4.1**2 / 48 + 4.4**2 / 50, 5.3**2 / 112 + 5.1**2 / 109, 36 / 25 + 6.7**2 / 24]
    )
    common = weights @ [-2.5, -0.9, -3.85] / weights.sum()
    assert row(figure, "Common effect")[0].startswith(f"−{-common:.2f} (")


def test_a_planned_moderator_groups_the_forest_and_a_trial_without_events_has_no_mark():
    found = review("twelve_trials").outcomes["Death"]
    figure = plots.forest(found)
    labels = [line[0] for line in lines_of(figure)]
    assert labels.index("Hospital") < labels.index("Trial 08") < labels.index("Primary care")
    subtotals = [line for line in lines_of(figure) if line[0] == "Subtotal"]
    for line, level in zip(subtotals, found.levels, strict=True):
        assert any(cell.startswith(f"{np.exp(level.estimate):.2f} (") for cell in line)
    assert row(figure, "Trial 08") == ["Japan", "0", "100", "0", "101", "Not estimable"]
    assert len(marked(figure.axes[0], "s")) == 11
    assert len(figure.axes[0].patches) >= 3


@pytest.mark.parametrize("measure", ["PR", "PLO", "PFT"])
def test_a_proportion_is_shown_as_observed_with_its_exact_interval(measure):
    found = review("prevalence", measure)
    figure = plots.forest(found)
    assert row(figure, "Trial 08")[:3] == [
        "0",
        "27",
        f"0.0 (0.0 to {100 - 100 * 0.025 ** (1 / 27):.1f})",
    ]
    assert figure.axes[0].get_xlim()[0] == 0
    assert plots.funnel(found).axes[0].get_ylabel() == "Sample size"
    (bubbles,) = drawn(pictures.bubbles(found))
    assert bubbles.axes[0].get_ylim()[0] == 0


@pytest.mark.parametrize(
    ("order", "key"), [("study", "label"), ("effect", "yi"), ("weight", "vi"), ("dose", "dose")]
)
def test_the_forest_takes_the_chosen_order(order, key):
    sheet, plan = made_up.noise(12)
    found = analysed(sheet[::-1], plan, report={"forest": {"order": order}})
    shown = [line[0] for line in lines_of(plots.forest(found)) if line[0].startswith("Study ")]
    assert shown == sheet.sort_values(key)["label"].tolist()


def test_a_forest_over_several_pages_has_each_row_once_under_its_heading():
    sheet, plan = made_up.noise(150)
    pages = drawn(pictures.forest(analysed(sheet, plan, report={"forest": {"group": "setting"}})))
    labels = [[line[0] for line in lines_of(page)] for page in pages]
    assert sorted(each for page in labels for each in page if "Study " in each) == sorted(
        sheet["label"]
    )
    assert len(pages) == 3 and all(page[1] in set(sheet["setting"]) for page in labels)
    assert all(72 * page.get_figheight() < PAGE_HEIGHT + 30 for page in pages)


def test_hundreds_of_dependent_effects_also_get_one_row_a_study():
    found = review("dependent")
    pages = drawn(pictures.forest_by_study(found))
    rows = [
        line for page in pages for line in lines_of(page) if line[0] in set(found.effects["study"])
    ]
    assert {line[0]: int(line[1]) for line in rows} == found.effects[
        "study"
    ].value_counts().to_dict()
    assert sum(float(line[3].removesuffix("%")) for line in rows) == pytest.approx(100, abs=1)


def test_a_rule_tree_shows_each_condition_on_its_own_line_and_each_splits_p():
    found = review("dependent")
    (figure,) = drawn(pictures.tree(found, "rules"))
    texts = [text.get_text().replace("\u00a0", " ") for text in figure.axes[0].texts]
    assert max(len(split.conditions) for split in found.tree.splits) == 3
    assert sum(bool(re.match(r"split \d: p ", text)) for text in texts) == len(found.tree.splits)
    assert sum(text.startswith("and ") for text in texts) >= 2 and "All others" in texts
    assert any("Format of delivery is" in text for text in texts)
    diamonds = [patch for patch in figure.axes[0].patches if hasattr(patch, "get_closed")]
    assert [patch.get_xy()[1, 0] for patch in diamonds] == [
        g.estimate for g in found.tree.subgroups
    ]


def test_a_bubble_plot_is_in_the_sheets_units_with_the_least_squares_line():
    sheet, plan = made_up.noise(30)
    moderators = {"dose": {"type": "numeric", "log": "2", "centre": "mean"}}
    found = analysed(sheet, plan, moderators=moderators, baseline={"method": "FE"})
    (ax,) = drawn(pictures.bubbles(found))[0].axes
    assert sorted(marked(ax, "o")[:, 0]) == pytest.approx(sorted(sheet["dose"]))
    x, y = max(
        (line.get_data() for line in ax.lines if line.get_marker() != "o"),
        key=lambda xy: len(xy[0]),
    )
    fit = np.polyfit(np.log(sheet["dose"]), sheet["yi"], 1, w=sheet["vi"] ** -0.5)
    assert y == pytest.approx(np.polyval(fit, np.log(x)))


def test_risk_of_bias_has_a_sign_for_each_judgement_and_their_shares():
    sheet = made_up.twelve_trials()[0].query("Outcome == 'Stroke'")
    judged, found = (
        sheet[[*made_up.DOMAINS, "Overall risk"]],
        review("twelve_trials").outcomes["Stroke"],
    )
    (ax,) = drawn(pictures.risk_of_bias(found))[0].axes
    for sign, word in {"+": "low", "?": "some concerns", "x": "high"}.items():
        (signs, key) = (line.get_xdata() for line in ax.lines if line.get_label() == sign)
        assert len(signs) + len(key) == (judged == word).sum().sum() + 1  # and one in the key
    (bars,) = drawn(pictures.risk_of_bias_summary(found))
    shares, (ax,) = (judged == "low").mean(), bars.axes
    assert list(ax.containers[0].datavalues) == pytest.approx(list(100 * shares))
    assert f"{shares.iloc[0]:.0%}" in [text.get_text() for text in ax.texts]
    assert [text.get_text() for text in ax.get_legend().texts] == ["Low", "Some concerns", "High"]


def test_the_flow_diagram_has_the_counts_that_follow_from_the_plans():
    (figure,) = drawn(
        pictures.flow(review("twelve_trials").outcomes["Death"].settings.report.screening)
    )
    texts = {cell for line in lines_of(figure) for cell in line}
    assert texts >= {
        "Records identified (n = 2,225)",
        "Reports sought for retrieval (n = 67)",
        "Reports excluded (n = 51)",
        "Studies in the meta-analysis (n = 12)",
    }


def test_each_measure_has_its_own_axis_and_each_specification_its_options():
    found = review("twelve_trials").outcomes["Stroke"]
    (figure,) = drawn(pictures.sensitivity(found))
    assert [ax.get_xlabel() for ax in figure.axes] == ["Risk ratio", "Odds ratio"]
    curve, options = drawn(pictures.specifications(found))[0].axes
    estimates = [each.pooled.estimate for each in found.multiverse.specifications]
    points = marked(curve, "o")
    assert points[points[:, 0].argsort(), 1] == pytest.approx(np.exp(sorted(estimates)))
    assert len(marked(options, "o")) == 3 * len(estimates)


@pytest.mark.parametrize("name", ["three_trials", "twelve_trials", "dependent", "twelve_subgroups"])
def test_no_text_overlaps_another_or_is_cut_off(name):
    results = review(name, *[60] * (name == "twelve_subgroups"))
    for picture in made_up.all_pictures(results):
        assert collisions(drawn(picture)[-1]) == [], picture.name


@pytest.mark.parametrize("measure", MEASURES)
def test_every_measure_is_drawn_within_its_range(measure):
    sheet, plan = made_up.noise(6, measure)
    found = analysed(sheet.assign(yi=sheet["yi"].abs()), plan, moderators={})
    scale = Scale.of(found)
    for figure in (plots.forest(found), plots.funnel(found)):
        (ax,), (low, high) = figure.axes, scale.shown([-np.inf, np.inf])
        assert (
            low <= ax.get_xlim()[0] < scale.shown(found.pooled.estimate) < ax.get_xlim()[1] <= high
        )
        assert sum(ax.get_xlim()[0] <= tick <= ax.get_xlim()[1] for tick in ax.get_xticks()) > 1


def test_a_wild_value_gets_an_arrowhead_and_does_not_set_the_axis():
    sheet, plan = made_up.noise(30)
    sheet.loc[3, ["yi", "vi"]] = 400, 9e4
    found = analysed(sheet, plan, moderators={})
    for figure in (plots.forest(found), plots.funnel(found)):
        assert figure.axes[0].get_xlim()[1] < 2
        assert any(line.get_label() == BEYOND for line in figure.axes[0].lines)


@pytest.mark.parametrize(
    ("measure", "times", "variances"),
    [("OR", 2000, 1), ("OR", 1, 1e6), ("ROM", 30, 1e3), ("PLO", -100, 1), ("MD", 1e-8, 1e-16)],
)
@pytest.mark.filterwarnings("error:Attempting")
def test_extreme_values_still_get_an_axis(measure, times, variances):
    sheet, plan = made_up.noise(8, measure)
    found = analysed(sheet.assign(yi=sheet["yi"] * times, vi=sheet["vi"] * variances), plan)
    for picture in (pictures.forest(found), pictures.levels(found)):
        (figure,) = drawn(picture)
        assert np.isfinite(figure.axes[0].get_xlim()).all() and collisions(figure) == []


def test_a_large_review_stays_small():
    found = analysed(*made_up.noise(20_000), baseline={"method": "FE"})
    for picture in (pictures.forest(found), pictures.funnel(found), pictures.bubbles(found)):
        (figure,) = drawn(picture)
        assert len(marked(figure.axes[0], "o")) <= 5000
        assert len(figure.findobj()) < 400 and 72 * figure.get_figheight() < PAGE_HEIGHT


def test_a_user_can_edit_a_figure_and_keeps_their_style(tmp_path):
    with matplotlib.rc_context({"font.size": 31, "text.usetex": True}):
        before = matplotlib.rcParams.copy()
        figure = plots.tree_figure(review("dependent").tree, "OR")
        assert dict.__eq__(matplotlib.rcParams, before)
    (ax,) = figure.axes
    ax.set(xlim=(0.5, 8), xlabel="Mine")
    next(text for text in ax.texts if text.get_text() == "All studies").set_text("$1 to $2")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(tmp_path / "tree.svg", bbox_inches="tight")
    assert all(
        f">{text}<" in (tmp_path / "tree.svg").read_text("utf-8") for text in ("Mine", "$1 to $2")
    )
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_ticks_and_the_labels_of_values_follow_new_limits():
    (ax,) = plots.forest(review("twelve_trials").outcomes["Death"]).axes
    ax.set_xlim(0.4, 1e4)
    assert {"1", "100"} <= {label.get_text() for label in ax.get_xticklabels()}
    left, right = (text.get_window_extent() for text in ax.texts if "Favours" in text.get_text())
    assert left.x1 < ax.transData.transform((1, 0))[0] < right.x0


@pytest.mark.parametrize(
    ("measure", "span", "ticks"),
    [
        ("RR", (0.88, 1.12), [0.9, 0.95, 1, 1.05, 1.1]),
        ("RR", (0.2, 6), [0.25, 0.5, 1, 2, 4]),
        ("RR", (0.04, 12), [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10]),
        ("OR", (1e-5, 1e5), [1e-4, 0.01, 1, 100, 1e4]),
        ("ROM", (-80, 400), [-75, -50, 0, 100, 300]),
        ("ZCOR", (-0.8, 0.95), [-0.5, 0, 0.5, 0.9]),
        ("PLO", (0.02, 99.5), [0.1, 1, 10, 50, 90, 99]),
    ],
)
def test_a_curved_axis_has_round_ticks_along_its_length(measure, span, ticks):
    ax = Figure().add_subplot()
    Axis.of(Scale(measure), straight=True).over(span, 0).apply(ax, "x", 220)
    assert [tick for tick in ax.get_xticks() if span[0] <= tick <= span[1]] == pytest.approx(ticks)


def test_a_variants_tree_is_judged_whatever_its_name():
    found = review("twelve_trials").outcomes["Stroke"]
    other = {"other": TreeFinding(supported=True, leaves=2, moderators=["dose"], holds=False)}
    variant = found.sensitivity["common"].model_copy(update={"trees": other})
    (figure,) = drawn(
        pictures.sensitivity(found.model_copy(update={"sensitivity": {"v": variant}}))
    )
    assert row(figure, "v")[-1] == "no"


def test_a_forest_and_a_funnel_keep_to_the_axes_that_they_are_given():
    figure, found = Figure((12, 4)), review("three_trials")
    left, right = figure.subplots(1, 2)
    room = left.bbox.frozen().padded(1)
    assert plots.forest(found, left) is plots.funnel(found, right) is figure
    assert figure.axes == [left, right] and left.get_xlabel() == "Mean difference"
    renderer = FigureCanvasAgg(figure).get_renderer()
    assert all(
        room.count_contains(text.get_window_extent(renderer).corners()) == 4 for text in left.texts
    )
    assert not any(text.get_usetex() for text in figure.findobj(Text))


def test_bad_arguments_get_a_remedy():
    with pytest.raises(mg.InputError, match="Did you mean 'OR'"):
        plots.tree_figure(review("dependent").tree, "or")
    with pytest.raises(mg.InputError, match="one matplotlib Axes"):
        plots.forest(review("three_trials"), Figure())
