"""The works that the methods cite."""

from metagrove.report.content import Paragraph

ESTIMATORS = {
    "REML": "restricted maximum likelihood (Viechtbauer, 2005)",
    "ML": "maximum likelihood (Hardy & Thompson, 1996)",
    "DL": "the DerSimonian–Laird method (DerSimonian & Laird, 1986)",
    "PM": "the Paule–Mandel method (Paule & Mandel, 1982)",
    "HE": "Hedges’ method (Hedges, 1983)",
    "HS": "the Hunter–Schmidt method (Hunter & Schmidt, 1990)",
    "SJ": "the Sidik–Jonkman method (Sidik & Jonkman, 2005)",
}
_WORKS = {
    "Bell & McCaffrey, 2002": "Bell, R. M., & McCaffrey, D. F. (2002). Bias reduction in standard "
    "errors for linear regression with multi-stage samples. Survey Methodology, 28(2), 169–181.",
    "DerSimonian & Laird, 1986": "DerSimonian, R., & Laird, N. (1986). Meta-analysis in clinical "
    "trials. Controlled Clinical Trials, 7(3), 177–188. doi:10.1016/0197-2456(86)90046-2",
    "Dusseldorp et al., 2014": "Dusseldorp, E., van Genugten, L., van Buuren, S., Verheijden, M. "
    "W., & van Empelen, P. (2014). Combinations of techniques that effectively change health "
    "behavior: Evidence from Meta-CART analysis. Health Psychology, 33(12), 1530–1540. "
    "doi:10.1037/hea0000018",
    "Duval & Tweedie, 2000": "Duval, S. J., & Tweedie, R. L. (2000). Trim and fill: A simple "
    "funnel-plot-based method of testing and adjusting for publication bias in meta-analysis. "
    "Biometrics, 56(2), 455–463. doi:10.1111/j.0006-341x.2000.00455.x",
    "Egger et al., 1997": "Egger, M., Davey Smith, G., Schneider, M., & Minder, C. (1997). Bias in "
    "meta-analysis detected by a simple, graphical test. BMJ, 315(7109), 629–634. "
    "doi:10.1136/bmj.315.7109.629",
    "Hardy & Thompson, 1996": "Hardy, R. J., & Thompson, S. G. (1996). A likelihood approach to "
    "meta-analysis with random effects. Statistics in Medicine, 15(6), 619–629.",
    "Hedges, 1983": "Hedges, L. V. (1983). A random effects model for effect sizes. Psychological "
    "Bulletin, 93(2), 388–395. doi:10.1037/0033-2909.93.2.388",
    "Higgins & Thompson, 2002": "Higgins, J. P. T., & Thompson, S. G. (2002). Quantifying "
    "heterogeneity in a meta-analysis. Statistics in Medicine, 21(11), 1539–1558. "
    "doi:10.1002/sim.1186",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. "
    "Scandinavian Journal of Statistics, 6, 65–70.",
    "Hunter & Schmidt, 1990": "Hunter, J. E., & Schmidt, F. L. (1990). Methods of meta-analysis: "
    "Correcting error and bias in research findings. Sage.",
    "Knapp & Hartung, 2003": "Knapp, G., & Hartung, J. (2003). Improved tests for a random effects "
    "meta-regression with a single covariate. Statistics in Medicine, 22(17), 2693–2710. "
    "doi:10.1002/sim.1482",
    "Li et al., 2017": "Li, X., Dusseldorp, E., & Meulman, J. J. (2017). Meta-CART: A tool to "
    "identify interactions between moderators in meta-analysis. British Journal of Mathematical "
    "and Statistical Psychology, 70(1), 118–136. doi:10.1111/bmsp.12088",
    "Neufeld et al., 2021": "Neufeld, A. C., Gao, L. L., & Witten, D. M. (2021). Tree-values: "
    "Selective inference for regression trees. arXiv:2106.07816",
    "Paule & Mandel, 1982": "Paule, R. C., & Mandel, J. (1982). Consensus values and weighting "
    "factors. Journal of Research of the National Bureau of Standards, 87(5), 377–385. "
    "doi:10.6028/jres.087.022",
    "Peters et al., 2008": "Peters, J. L., Sutton, A. J., Jones, D. R., Abrams, K. R., & Rushton, "
    "L. (2008). Contour-enhanced meta-analysis funnel plots help distinguish publication bias from "
    "other causes of asymmetry. Journal of Clinical Epidemiology, 61(10), 991–996. "
    "doi:10.1016/j.jclinepi.2007.11.010",
    "Pustejovsky & Rodgers, 2019": "Pustejovsky, J. E., & Rodgers, M. A. (2019). Testing for "
    "funnel plot asymmetry of standardized mean differences. Research Synthesis Methods, 10(1), "
    "57–71. doi:10.1002/jrsm.1332",
    "Pustejovsky & Tipton, 2022": "Pustejovsky, J. E., & Tipton, E. (2022). Meta-analysis with "
    "robust variance estimation: Expanding the range of working models. Prevention Science, "
    "23(3), 425–438. doi:10.1007/s11121-021-01246-3",
    "Sidik & Jonkman, 2005": "Sidik, K., & Jonkman, J. N. (2005). Simple heterogeneity variance "
    "estimation for meta-analysis. Journal of the Royal Statistical Society, Series C, 54(2), "
    "367–384. doi:10.1111/j.1467-9876.2005.00489.x",
    "Tipton, 2015": "Tipton, E. (2015). Small sample adjustments for robust variance estimation "
    "with meta-regression. Psychological Methods, 20(3), 375–393. doi:10.1037/met0000011",
    "Viechtbauer, 2005": "Viechtbauer, W. (2005). Bias and efficiency of meta-analytic variance "
    "estimators in the random-effects model. Journal of Educational and Behavioral Statistics, "
    "30(3), 261–293. doi:10.3102/10769986030003261",
    "Viechtbauer, 2007": "Viechtbauer, W. (2007). Confidence intervals for the amount of "
    "heterogeneity in meta-analysis. Statistics in Medicine, 26(1), 37–52. doi:10.1002/sim.2514",
    "Viechtbauer & Cheung, 2010": "Viechtbauer, W., & Cheung, M. W.-L. (2010). Outlier and "
    "influence diagnostics for meta-analysis. Research Synthesis Methods, 1(2), 112–125. "
    "doi:10.1002/jrsm.11",
}


def estimator_name(method: str) -> str:
    return ESTIMATORS[method].partition(" (")[0]


def references(text: str) -> list[Paragraph]:
    """The works that `text` cites."""
    return [Paragraph(work, style="reference") for key, work in _WORKS.items() if key in text]
