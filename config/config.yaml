# The plan of the examples. docs/plan.md lists every setting.
seed: 2018

reviews:
  # Log odds ratios from raw counts, analysed as in the Meta-CART paper.
  handedness:
    title: Handedness and eye dominance
    data: data/raw/bourassa1996.csv
    study: sample
    label: author
    include: {sex: [combined]}
    effect: {measure: OR, ai: lh.le, bi: lh.re, ci: rh.le, di: rh.re, add: 0.5, to: all}
    moderators:
      selection: nominal
      investigator: nominal
      hand_assess: nominal
      eye_assess: nominal
    baseline: {method: DL, test: z}
    # The paper's numbers, which `metagrove audit` holds against the results.
    claims:
      - {text: Q_B is 46.29, result: trees.random.q_between, value: "46.29"}
      - {text: residual tau2 is 0.120, result: trees.random.tau2, value: "0.120"}
      - {text: the regression explains 58.26%, result: regression.r2, value: "58.26%"}

  # Neither x1 nor x2 has an effect of its own, so a greedy search has nothing to start from.
  interaction:
    title: A pure interaction (simulated)
    data: data/raw/interaction.csv
    study: study
    effect:
      measure: SMD
      m1i: mean_treated
      sd1i: sd_treated
      n1i: n_treated
      m2i: mean_control
      sd2i: sd_control
      n2i: n_control
    moderators: {x1: nominal, x2: nominal, x3: numeric, x4: nominal}
    trees:
      rules: {search: rules}
      greedy: {model: random}
      lookahead: {model: random, lookahead: true}

  # Several effects per study. The repeated ids are all it takes.
  recidivism:
    title: Mental health and juvenile recidivism
    data: data/raw/assink2016.csv
    study: study
    effect: {measure: SMD, yi: yi, vi: vi}
    moderators:
      deltype: nominal
      pubstatus: {type: nominal, rename: {0: unpublished, 1: published}}
      year: numeric

  # Several outcomes in one sheet, one of them rare; with sensitivity analyses and a multiverse.
  trials:
    title: A drug against placebo (simulated)
    data: data/raw/trials.csv
    study: Trial
    by: Outcome
    effect: {measure: RR, ai: Events drug, n1i: N drug, ci: Events placebo, n2i: N placebo}
    moderators:
      Dose: {type: numeric, label: Dose (mg)}
      Age: {type: numeric, label: Mean age}
      Setting: nominal
    trees: {rules: {}}
    sensitivity:
      low_risk: {exclude: {Overall risk: high}}
      Mantel-Haenszel: {baseline: {method: MH}}
    multiverse:
      risk: {all: {}, not high: {exclude: {Overall risk: high}}}
      setting: {all: {}, hospital: {include: {Setting: hospital}}}
      model: {default: {}, DL: {baseline: {method: DL}}, MH: {baseline: {method: MH}}}
    report:
      groups: [Drug, Placebo]
      forest: {favours: [drug, placebo]}
      risk_of_bias: {domains: [Randomisation, Missing data, Measurement], overall: Overall risk}
      certainty: {Death: low, Stroke: high, Nausea: moderate}

simulations:
  two_groups:
    title: Power for a small effect, with and without heterogeneity
    k: [5, 10, 20, 40]
    n: 30
    effect: 0.3
    tau2: [0, 0.2]
    simulations: 10000
