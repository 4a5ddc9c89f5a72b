"""Numbers and names as figures and tables print them."""

import matplotlib
import numpy as np
import pytest
from report import made_up

import metagrove as mg
from metagrove.report.figures.fonts import families
from metagrove.report.figures.text import text_width, wrap
from metagrove.report.labels import Labels
from metagrove.report.scale import Scale

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("measure", "values", "text"),
    [
        ("RR", np.log([0.82, 0.614, 1.104]), "0.82 (0.61 to 1.10)"),
        ("OR", np.log([0.04, 0.0021, 412.36]), "0.04 (0.002 to 412.4)"),
        ("HR", np.log([1.002, 1.0004, 1.0036]), "1.002 (1.000 to 1.004)"),
        ("ROM", np.log([1.25, 0.9, 1.736]), "25.0% (−10.0% to 73.6%)"),
        ("ZCOR", np.arctanh([0.3, 0.1, 0.48]), "0.30 (0.10 to 0.48)"),
        ("PR", [0.00042, 0.0002, 0.0009], "0.042% (0.020% to 0.090%)"),
        ("MD", [1523.4, 1100.2, 1946.6], "1,523 (1,100 to 1,947)"),
        ("SMD", [-0.001, -0.4, 0.4], "0.00 (−0.40 to 0.40)"),
        ("SMD", [-0.009, -0.074, 0.057], "−0.01 (−0.07 to 0.06)"),
        ("IRLN", np.log([0.0004, 0.00002, 0.0021]), "0.0004 (0.00002 to 0.0021)"),
        ("RD", [0.025, 0.012, 0.038], "0.025 (0.012 to 0.038)"),
        ("SMD", [0.5, None, None], "0.50"),
    ],
)
def test_values_read_on_the_readers_scale(measure, values, text):
    assert Scale(measure).show_estimate(*values) == text


def test_labels_replace_whole_names_and_levels_only():
    sheet, plan = made_up.noise(12)
    levels = {"home": "At home", "school": "In class"}
    moderators = {
        "dose": {"type": "numeric", "label": "Dose (mg)"},
        "setting": {"type": "nominal", "label": "Place", "labels": levels},
    }
    labels = Labels(mg.analyse(sheet, threads=1, **plan | {"moderators": moderators}))
    rule = "dose < 3 and (setting is home, homely or school)"
    assert labels.rule(rule) == "Dose (mg) < 3 and (Place is At home, homely or In class)"
    assert labels.rule("setting[school]") == "Place[In class]"
    assert labels.rule("setting is dose") == "Place is dose"


@pytest.mark.parametrize(
    "label", [*made_up.LEVELS, "x" * 60, "Aguiar_2013_Fluoxetine_20_Chronic_19x"]
)
def test_wrapping_loses_nothing_and_keeps_to_the_width(label):
    lines = wrap(label, 70, most=9)
    assert "".join(lines).replace(" ", "").replace("\u200e", "") == label.replace(" ", "")
    assert max(map(text_width, lines)) <= 70
    (short,) = wrap(f"{label} {label} 2013b", 120, most=1)
    assert short.endswith("2013b") and text_width(short) <= 120


def test_other_scripts_get_an_installed_font():
    if not any("CJK" in font.name for font in matplotlib.font_manager.fontManager.ttflist):
        pytest.skip("no CJK font is installed")
    assert families("疗法 CBT")[0] == "DejaVu Sans" and len(families("疗法 CBT")) == 2
