"""The thresholds of the default analysis, and its words for a protocol.

`models/choice.py` and `models/bias/` apply them. They are here so that writing a protocol loads no
numerical code.
"""

from metagrove.measures import Measure

LARGEST_SHIFT = 1 / 3  # in standard errors; it lowers the coverage of a 95% interval to 93.7%
RARE = 0.2  # up to this risk, a risk ratio's events can be modelled as a rate's
FEWEST_STUDIES = 10  # for any test of small-study effects
FEWEST_BY_TEST = {"size": FEWEST_STUDIES, "egger": 3}  # by `baseline.small_study`
SELECTION_STEP = 0.025  # one-sided

SHIFT_WORDS = "more than a third of its standard error"


def glmm_name(measure: Measure) -> str | None:
    """None for a measure whose scale is not the logit or the log of its counts."""
    if measure.contrast == "odds ratio":
        return "hypergeometric-normal"
    if measure.contrast == "ratio":
        return "conditional binomial-normal"
    if measure.counts == "rate" and measure.scale.log_axis:
        return "Poisson-normal"
    if measure.counts == "proportion" and measure.back_words and not measure.scale_at:
        return "binomial-normal"
    return None


def takes_correction(measure: Measure) -> bool:
    """Whether the usual analysis has to add something to a zero cell."""
    return bool(
        measure.counts and measure.formulas[measure.counts].corrects in ("both", "variance")
    )


def is_tested_by_size(measure: Measure, small_study: str) -> bool:
    """Whether the test of asymmetry takes sample sizes in place of standard errors."""
    if small_study == "egger":
        return bool(measure.groups == 2 and measure.variance_at and not measure.counts)
    return measure.small_study != "standard error"


def pooled_words(measure: Measure, verb: str = "is") -> str:
    """What is done where no model of counts takes over."""
    words = f"each variance {verb} taken at the pooled effect"
    if measure.noisy_variance:
        words += " with its chance error shrunk"
    return words + f", and each effect {verb} freed of its small-sample bias" * bool(
        measure.bias_at
    )


def rule_words(measure: Measure, variance: str | None = None) -> str:
    """The rule for one measure, as it reads in a protocol. `variance` is `effect.variance`."""
    usual = "Effects are pooled by inverse variance in a random-effects model (REML)"
    shifted = f"the usual analysis is expected to shift the pooled estimate by {SHIFT_WORDS}"
    need = f"a cell is zero, or {shifted}" if takes_correction(measure) else shifted
    at_pooled = pooled_words(measure)
    if model := glmm_name(measure):
        instead = f"the counts are pooled as they are, in a {model} model"
        if measure.counts == "table" and measure.contrast == "ratio" and variance != "own":
            instead += f" (with an overall risk above {RARE:.0%}, {at_pooled} instead)"
    elif variance is None and measure.weights_can_mislead:
        instead = at_pooled
    else:
        return f"{usual}."
    rule = f"{usual}, unless {need}. Then {instead}, and the usual result is given beside it."
    robust = " Meta-regressions then take heteroscedasticity-robust errors where those are larger."
    return rule + robust * bool(measure.counts and not measure.back_words)
