"""The words of coding sheets, as patterns over lower-case text without accents."""

# Several words that mean one, in the order in which they are replaced.
PHRASES = {
    r"(hedges?|cohens?|fishers?|pearsons?|spearmans?) s": r"\1",
    r"(standard|std|st|stand|stan) ?(deviations?|dev)|sde?v|stdv|stdd|s d|standardabweichung|"
    r"ecart type|desvio (padrao|estandar)|desviacion (estandar|tipica)|deviazione standard": "sd",
    r"(standard|std|st|stand|stan) ?(errors?|err?)( of (the )?mean)?|s e( m)?|standardfehler|"
    r"erro padrao|error (estandar|tipico)|erreur (type|standard)|errore standard": "se",
    r"(sample|sampl?|s|group) ?sizes?|n ?(obs|subj?s?|samp\w*|reps?|pts?|pat|part|ind)|at risk|"
    r"tama(no|nho) (de |da )?(muestra\w*|amostra\w*)|stichproben\w*": "n",
    r"n (gesamt|ges)|ngesamt": "n total",
    r"no (of|examined|tested|infected|positive|patients)": r"number \1",
    r"(n|no|num|number)( of)? (participants|subjects|observations|animals|individuals)": "n",
    r"(person|patient) ?(years?|months|days|time)|pyears|pyr?s?": "py",
    r"non? ?(events?|cases?|responders?)|without (events?|outcome)": "nonevents",
    r"(usual|standard)( of)? care|treatment as usual|wait(ing)? ?list": "control",
    r"follow ?up": "followup",
    r"(pre|post) (test|treatment|intervention|training)|(pre|post)(?:test|treatment)": r"\1\3",
    r"(t|time) 0": "pre",
    r"eff(ect)? ?sizes?|tama(no|nho) (del?|do) (efecto|efeito)|effektstarke": "es",
    r"(confidence|conf) ?(intervals?|int|limits?)|ic": "ci",
    r"ci ?(l|lo|low|start|min|inf|left)|(l|low|min) ?(ci|95)|conf low|lcl|llci|ci ?l[bl]": "lower",
    r"ci ?(u|h|hi|high|up|end|max|sup|right)|(u|h|high|max) ?(ci|95)|conf high|ucl|ulci|"
    r"ci ?u[bl]": "upper",
    r"(std|standardi[sz]ed) (mean diff\w*|diff\w* in means)": "smd",
    r"(weighted )?mean ?diff\w*|diff\w* in means|wmd": "md",
    r"(?:ln|l)(rr|or|hr)": r"ln \1",
    r"ln ?r": "ln rom",
    r"a?odds ?ratios?|aor": "or",
    r"(risk|prevalence|(incidence )?rate) ?ratios?|relative ?risks?|arr|irr": "rr",
    r"hazards? ?ratios?|ahr": "hr",
    r"response ?ratios?|ratio of means": "rom",
    r"se (squared?|sqr?)|(squared?|sqr?) se": "var",
    r"(iqr?|quartile) (1|25|l|lo|low|lower|min|first)|(lower|low|first|1 st) (iqr?|q|quartile)|"
    r"q (1|25)|p 25|25 th( percentile)?|lq": "lowerq",
    r"(iqr?|quartile) (3|75|[uh]|hi|high|up|upper|max|third)|(upper|high|third|3 rd) "
    r"(iqr?|q|quartile)|q (3|75)|p 75|75 th( percentile)?|uq": "upperq",
    r"^p$": "pvalue",
    r"risk diff\w*": "rd",
    r"fishers? ?z|z ?fishers?|z r|r z|z cor|zcor": "zr",
    r"hedges? ?[gd]|g ?hedges?": "hedges g",
    r"cohens? ?d|d ?cohens?": "cohen d",
    r"partial corr\w*( coef\w*)?": "pcc",
    r"(pearsons?|spearmans?) ?(r|rho)|correlation coef\w*": "correlation",
    r"([nxm]|sd) ?([tce])i": r"\1 \2",
    r"([tpfz]) ?(values?|val|stat\w*|ratio)": r"\1value",
}
# What is replaced before the text is cut into words, such as scripts that write no spaces.
CHARACTERS = {
    r"(?<=\w) or (?=\w)|95 ?%|\.{3}\d+$": "",
    r"(?<![A-Z])(SD|SEM?|CI|ES|L?OR|L?RR|HR)(?=[a-z]{2})": r"\1",
    "标准差|標準偏差": "sd",
    "标准误差?|標準誤差": "se",
    "平均[值数値]?|均[值数]": "mean",
    "样本量|样本数|重复数?|例数|总数": "n",
    "对照组?|対照群?": "control",
    "处理组?|[实试]验组|干预组|介入群": "treated",
    "效应[值量]": "es",
    "方差": "var",
    "下限": "lower",
    "上限": "upper",
    r"\b2[.,]5 ?%": "lower",
    r"\b97[.,]5 ?%": "upper",
    "%": "percent",
    r"#|(?i:\bno\.)(?= )": "number",
    "[Δ∆]": "change",
    "β": "beta",
    "[µμ](?![a-zL])": "mean",
    r"\^2|²": "squared",
}

# What these mean in a sheet whose control has them too: a time, and no treatment or contrast.
OF_ONE_GROUP = {r"\b(t|time) 1\b": "pre", r"\b(t|time) 2\b": "post", r"\bmd\b": "change mean"}

# The measure that a word names. The first of a header's goes, and of two columns the earlier's.
MEASURES = {
    "SMD": r"g|smd|hedges?|d|cohens?|dz",
    "ZCOR": r"zr|z|fishers?",
    "OR": r"or|odds",
    "HR": r"hr",
    "RR": r"rr",
    "ROM": r"rom",
    "MD": r"md",
    "RD": r"rd",
    "COR": r"r|ri|rxy|cor|corr|correl\w*|rho|pearsons?|spearmans?",
}

# The words that name a statistic, and those that may. A header that names one is none of the
# later ones: "SD of the mean" is no mean, and "number of events" no sample size.
STATISTICS = {
    "other": (r"id|[pfz]value|pval|weights|wi|invers\w*|inv|invse|invvar|iqr|quartile", r""),
    "t": (r"tvalue", r"t"),
    "q1": (r"lowerq", r""),
    "q3": (r"upperq", r""),
    "lower": (r"lower|lci|lb|ll|lwr|lcb|inferior", r"low|lo|l|ci|inf|left|li"),
    "upper": (r"upper|uci|ub|ul|upr|ucb|hci|superior", r"high|hi|up|u|h|ci|sup|right|ls"),
    "se": (r"se|sem|sei", r"ee|ep"),
    "var": (r"var|varian[czs]\w*|vi", r"v|sv|mv|vari"),
    "sd": (r"sd|sds|sdi|std", r"s|dp|de|dt|et|ds|sigma|dev|deviation"),
    "spread": (r"errors?|err|dispersion|spread|variation|variability|uncertainty", r""),
    "effect": (
        r"yi|es|smd|md|hedges?|cohens?|fishers?|zr|pcc|rr|hr|or|rom|correlation",
        r"effects?|eff?|gi|efecto|efeito|estimates?|est|te|beta|b|coef\w*|slope|elasticity|theta|y|giv|"
        r"ate|logit|ratio|diff|difference|" + "|".join(MEASURES.values()),
    ),
    "mean": (
        r"means?|avg|average|xbar|media|promedio|moyenne|mittelwert|mw",
        r"m|mi|x|y|mu|av|ave|moy|mn|response|resp|result",
    ),
    "percent": (r"percent\w*|perc|pct|prop|proportion|\w*prevalenc\w*|prev", r"rate|incidence"),
    "py": (r"py", r"time"),
    "nonevents": (
        r"nonevents|neg|negatives?",
        r"no|non\w*|not|without|fail\w*|alive|surviv\w*|un\w+ed|absent|controls?",
    ),
    "events": (
        r"events?|eventos?|ev|evt|deaths?|died|dead|responders?|success(es)?|\w*positiv[eo]s?|pos|"
        r"infected|numerator|xi|incidents|obitos|muertes",
        r"cases?|casos|e|r|x|k|mortality|respon\w*|resp|remission|remitte\w+|outcome|affected|yes|"
        r"count|relapses?|recurrences?|complications?|infections?|cured?|improved|resistant|s?ae",
    ),
    "n": (
        r"n|ni|reps?|replicat\w*|participants|subjects|denominator|denom|enrolled|analy[sz]ed|"
        r"randomi[sz]ed|tested|examined|screened|sampled|muestra|amostra|effectif",
        r"totals?|tot|num|number|size|samples?|samp|ss|all|patients|obs|observations|pop|"
        r"population|no|nr|nb|ns|nn|count|pts|animals|individuals|respondents|people|persons|"
        r"students|children|infants|dyads|eyes|plots|isolates",
    ),
    "min": (r"min|minimum", r""),
    "max": (r"max|maximum", r""),
    "median": (r"medians?|mediana|mdn", r"med"),
    "aside": (
        r"df|tau|cv|precision|rob|range|alpha|reliab\w*|rxx|ryy|icc|code|squared?|rsq",
        r"",
    ),
}
# Under these words a column is an effect, and not one group's mean.
CONTRASTS = r"g|d|z|r|b|beta|coef\w*|te|ln|log"
# Beside its name, these say no more of a statistic.
SAID_AGAIN = {
    **dict.fromkeys(["n", "events", "nonevents"], r"n|totals?|tot|num|number|size|samples?|count"),
    **dict.fromkeys(["sd", "se", "var"], STATISTICS["spread"][0] + "|mean|var|variance"),
}

TREATED = (
    r"t|e|i|tx|tr|trt|tt|trea?t\w*|trat\w*|trait(e|ement)|ex|exp|expt|exptl|experiment\w*|"
    r"expos\w*|interv\w*|int|ig|eg|tg|ge|gi|act|active|verum|drug|test|cases?|casos|patients?|pat|"
    r"disease\w*|elev|elevated|warm\w*|high|with|manip\w*"
)
CONTROL = (
    r"ck|cg|gc|cx|pcb|plc|plb|ctl|ctr|ctrl|ctrls|cntl|cntr|cntrl|con|cont|contr|[ck]ontrol\w*|temoins?|comp|"
    r"compar[ai][ts]\w*|placebo|pla|plac|pbo|sham|vehicle|veh|saline|tau|cau|uc|soc|wl|wlc|hc|td|"
    r"healthy|amb|ambient|conventional|unburnt|un(?!adj|publ|weigh|spec|report|correct)\w{3,}ed"
)
NEGATIONS = r"no|non|not|un|without"
# These mark a control in a header, but not as a cell's text.
MAYBE_CONTROL = (
    r"c|ct|co|cnt|pl|ref|reference|conv|normal|wt|low|un|no|non\w*|not(?!es?$)\w*|without"
)
MOMENTS = {
    "before": r"pre|baseline|base|bl|bsl|before|initial|basal|antes",
    "change": r"changes?|chg|delta|diff?|difference|gain",
    "later": r"followup|fu",
    "after": r"post|after|final|end|endpoint|despues|depois",
}
# What may tell two times apart, where their cells are alike.
OF_A_TIME = (
    r"[abef]_?|p[otr]?|ep|(\d+ )?(\d+|[idmtwv]|days?|wks?|weeks?|mo|months?|visit|time)( \d+)?"
)

# Beside both a mean and an SD, these name a group or an outcome, and no statistic.
MAY_BE_NAMES = "|".join(
    [r"id|hr|or|rr|rom|lower|upper|min|max", STATISTICS["events"][0], STATISTICS["nonevents"][0]]
)

FILLERS = (
    r"groups?|grp|gr|grupo|groupe|arm|of|the|in|for|de[l]|values?|val|scores?|raw|95|bound|limit|"
    r"sampling|calc|calculated|computed|precalc"
)
KINDS_OF_PEOPLE = r"(fe)?males?|fem|(wo)?men|girls|boys|minority|white|black"
# A mean or count of these describes the sample, and is no result.
DESCRIPTIVE = (
    rf"{KINDS_OF_PEOPLE}|ages?|edad|idade|years|yrs|sex|gender|timepoint|duration|"
    r"educ\w*|ses|dropouts?|attrition|excluded|lost|lat|latitude|longitude|altitude|elevation|"
    r"annual|mat|map|dose|quality|nos|items|sessions|studies|citations|impact|"
    r"clusters?|schools|arms|trials|countries|cent(re|er)s|sites|temp|temperature"
)
# These are outcomes in some reviews, but more often describe the sample.
MAYBE_DESCRIPTIVE = r"bmi|height|iq|smok\w*|diabet\w*|dm|onset|married|employed|ph"
# Beside these, N is nitrogen.
NITROGEN = r"rate|kg|ha|content|conc|concentration|applied|input|deposition"
# A count of these is a sample's size at some stage, and no count of events.
STAGE = r"itt|pp|enrolled|analy[sz]ed|analysis|randomi[sz]ed|assigned|complet\w*|start\w*|total"
# Where ratios of means are the custom.
FIELD_WORK = r"soil|crops?|biome|ecosystem|mat|map|fertili[sz]\w*|tillage|yield|precipitation"
# Where one sample size beside two means is of people who were measured twice.
REPEATED = r"within|paired|pairs|crossover|repeated|task|stimul\w+|trials"

ID = (
    r"id|esid|study|studies|studyid|paper|article|authors?|autor(es)?|auteurs?|aut|citation|cite|"
    r"references?|ref|sample|trial|doi|studlab|idstudy|publication|source|pub|pmid|papno|"
    r"firstauthor|authoryear|studyname|estudi?o|etude|studie|articulo|artigo|paperid|record|"
    r"covidence"
)
BESIDE_AN_ID = (
    r"name|number|num|no|nr|code|key|label|identifier|info|first|lead|last|short|long|full|all|s|"
    r"and|et|al|title|unique"
)
NOTE = (
    r"title|notes?|comments?|footnotes?|remarks?|url|link|file|filename|abstract|coder|compiler|"
    r"extractor|reviewer|user"
)
REVERSES = r"(.* )?(revers\w*|flip\w*|invert(ed)?|multiplier|polarity|direction\w*|better)( .*)?"

KNOWN = "|".join([*map("|".join, STATISTICS.values()), *MOMENTS.values(), "ln|log"])
KNOWN = "|".join([KNOWN, TREATED, CONTROL, MAYBE_CONTROL, DESCRIPTIVE, FILLERS, ID])
# What may be glued to a word, and how far that alone shows it.
AFFIXES = {
    **dict.fromkeys(["mean", "events", "event", "total", "cases", "deaths", "death", "dead"], 2),
    **dict.fromkeys(["lower", "upper", "noncases", "nonevents"], 2),
    **dict.fromkeys(["sd", "se", "sem", "var", "ci", "ln", "log", "tot", "all", "num", "avg"], 1),
    **dict.fromkeys(["pre", "post", "base", "pos", "neg", "ev", "es", "rr"], 1),
    **dict.fromkeys([*"nmsxver", "no", "non", "un"], 0),
}
