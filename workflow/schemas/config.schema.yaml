# Written by `make schema` from the classes in src/metagrove/plan.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
properties:
  seed: {default: 0}
  reviews:
    additionalProperties: {$ref: '#/$defs/Review'}
  simulations:
    additionalProperties: {$ref: '#/$defs/Simulation'}
  defaults:
    examples: [0.1.0, 0.2.0]
additionalProperties: false
$defs:
  Aggregate:
    description: One effect for the rows of a study that agree in these columns.
    properties:
      within: {}
      rho: {default: 0.5}
      weighted: {default: true}
    additionalProperties: false
  Arms:
    description: One row for each arm. A treated arm is compared with its group's control.
    properties:
      column: {description: Name the column that says which arm a row is.}
      control: {description: List the values that mark a control.}
      within: {}
      combine: {default: false}
      several_controls:
        examples: [prefer, combine]
    additionalProperties: false
  BaselineSettings:
    properties:
      moderators: {}
      reference: {}
      interactions: {}
      quadratic: {}
      method:
        examples: [REML, ML, DL, PM, HE, HS, SJ, FE, MH, GLMM]
      test:
        default: adhoc
        examples: [adhoc, knha, z]
      robust:
        default: guarded
        examples: [guarded, plain]
      rho: {default: 0.5}
      level: {default: 95}
      subgroup_tau2:
        default: common
        examples: [common, separate]
      models:
        additionalProperties: {$ref: '#/$defs/RegressionSettings'}
      double_zero:
        default: weightless
        examples: [weightless, corrected]
      small_study:
        default: size
        examples: [size, egger]
    additionalProperties: false
  Borrowing:
    description: Missing SDs come from the rows that agree in these columns, such as the scale's name.
    properties:
      within: {}
    additionalProperties: false
  Claim:
    properties:
      result: {}
      value: {}
      text: {default: ''}
      back_transformed: {default: false}
    additionalProperties: false
  Correction:
    description: A new value for the cells of a column that hold `was`, in the rows that it names.
    properties:
      where:
        additionalProperties: {$ref: '#/$defs/metagrove__plan__conditions__Condition'}
      row: {}
      column: {}
      was: {description: 'Give the cell''s present text, or "" if it is empty.'}
      value: {description: 'Give the right value, or NA.'}
      reason: {description: Say why; the report lists it.}
    additionalProperties: false
  DetectableSettings:
    description: The smallest planted effect that a review's tree would have found.
    properties:
      power: {default: 0.8}
      simulations: {}
    additionalProperties: false
  Direction:
    description: The column that gives a reported statistic its sign.
    properties:
      column: {}
      positive:
        default: [positive, pos, +, '1']
      negative:
        default: [negative, neg, '-', '-1']
      always: {default: false}
    additionalProperties: false
  Effect:
    properties:
      yi: {}
      vi: {}
      sei: {}
      ci_low: {}
      ci_high: {}
      n1i: {}
      n2i: {}
      ai: {}
      bi: {}
      ci: {}
      di: {}
      proportion1: {}
      proportion2: {}
      percent1: {}
      percent2: {}
      pre_m1i: {}
      pre_sd1i: {}
      m1i: {}
      pre_m2i: {}
      pre_sd2i: {}
      m2i: {}
      ri: {}
      sd1i: {}
      sd2i: {}
      pairs: {}
      se1i: {}
      se2i: {}
      ti: {}
      fi: {}
      pi: {}
      ni: {}
      mi: {}
      sdi: {}
      ci_low1: {}
      ci_high1: {}
      ci_low2: {}
      ci_high2: {}
      x1i: {}
      t1i: {}
      x2i: {}
      t2i: {}
      xi: {}
      proportion: {}
      percent: {}
      estimate: {}
      oe: {}
      oe_var: {}
      median1: {}
      min1: {}
      lower_q1: {}
      upper_q1: {}
      max1: {}
      median2: {}
      min2: {}
      lower_q2: {}
      upper_q2: {}
      max2: {}
      median: {}
      min: {}
      lower_q: {}
      upper_q: {}
      max: {}
      predictors: {}
      beta: {}
      se_beta: {}
      dfi: {}
      zi: {}
      chi2i: {}
      mu: {}
      cluster_size: {}
      icc: {}
      design_effect: {}
      measure: {description: 'Choose one of SMD, SMDH, MD, ROM, SMCC, SMCR, MN, SMN, OR, RR, RD, PETO,
          IRR, IRD, HR, COR, ZCOR, PR, PLO, PFT, IRLN, GEN.'}
      routes:
        items: {$ref: '#/$defs/Route'}
      direct_first: {default: true}
      spread: {$ref: '#/$defs/Spread'}
      direction: {$ref: '#/$defs/Direction'}
      flip: {$ref: '#/$defs/Flip'}
      shared_control: {}
      split_control: {default: false}
      add: {default: 0.5}
      to:
        examples: [only0, all, if0all, none]
      drop00: {default: false}
      level: {default: 95}
      variance:
        examples: [own, pooled]
      pre_post:
        default: morris
        examples: [morris, becker, change]
      borrow_sd: {$ref: '#/$defs/Borrowing'}
      leave_out: {}
      strict: {default: true}
    additionalProperties: false
  Flip:
    description: The column that says which effects to reverse, such as those where lower is better.
    properties:
      column: {}
      reverse:
        default: ['-1']
      keep: {}
    additionalProperties: false
  Forest:
    properties:
      order: {default: study}
      columns: {}
      group: {}
      favours: {}
    additionalProperties: false
  Join:
    description: Another table, with one row for each value of its key.
    properties:
      sheet: {}
      encoding: {}
      separator: {}
      decimal:
        examples: [., ',']
      header_row: {}
      fill_down: {}
      data: {}
      by: {description: 'Name the columns that both tables share, as in `by: [Study]`.'}
    additionalProperties: false
  Moderator:
    properties:
      type:
        description: Choose numeric, nominal or ordinal.
        examples: [numeric, nominal, ordinal]
      column: {}
      levels: {}
      merge: {}
      rename: {}
      log:
        examples: [e, '2', '10']
      centre: {}
      bands: {}
      label: {}
      labels: {}
    additionalProperties: false
  Pretest:
    description: One row for each time. The others can name the cells of their pretest's row.
    properties:
      column: {description: Name the column that says when a row was measured.}
      values: {description: List the values that mark a pretest.}
      within: {}
    additionalProperties: false
  RegressionSettings:
    description: The terms of one meta-regression.
    properties:
      moderators: {}
      reference: {}
      interactions: {}
      quadratic: {}
    additionalProperties: false
  ReportSettings:
    properties:
      groups: {}
      forest: {$ref: '#/$defs/Forest'}
      risk_of_bias: {$ref: '#/$defs/RiskOfBias'}
      screening: {$ref: '#/$defs/Screening'}
      assumed_risk: {}
      certainty: {}
      comment: {}
    additionalProperties: false
  Review:
    properties:
      sheet: {}
      encoding: {}
      separator: {}
      decimal:
        examples: [., ',']
      header_row: {}
      fill_down: {}
      missing: {}
      percentages:
        additionalProperties:
          examples: [shares, points]
      data: {description: 'Give the sheet''s path, as in data/raw/sheet.csv.'}
      join:
        items: {$ref: '#/$defs/Join'}
      corrections:
        items: {$ref: '#/$defs/Correction'}
      stack: {$ref: '#/$defs/Stack'}
      split: {}
      pretest: {$ref: '#/$defs/Pretest'}
      arms: {$ref: '#/$defs/Arms'}
      include:
        additionalProperties: {$ref: '#/$defs/metagrove__plan__conditions__Condition'}
      exclude:
        items:
          additionalProperties: {$ref: '#/$defs/metagrove__plan__conditions__Condition'}
      select:
        items: {$ref: '#/$defs/Select'}
      study: {$ref: '#/$defs/Study', description: 'Name the column that identifies each study, or write
          `study: null` to declare every row independent.'}
      cluster: {$ref: '#/$defs/Study'}
      label: {}
      effect: {$ref: '#/$defs/Effect', description: 'For example: {measure: SMD, yi: g, vi: variance}.'}
      aggregate: {$ref: '#/$defs/Aggregate'}
      moderators:
        additionalProperties: {$ref: '#/$defs/Moderator'}
      title: {}
      rho: {default: 0.5}
      baseline: {$ref: '#/$defs/BaselineSettings'}
      trees:
        additionalProperties: {$ref: '#/$defs/TreeSettings'}
      detectable: {$ref: '#/$defs/DetectableSettings'}
      report: {$ref: '#/$defs/ReportSettings'}
      sensitivity: {}
      multiverse: {}
      multiverse_trees: {default: false}
      by: {}
      outcomes: {}
      claims:
        items: {$ref: '#/$defs/Claim'}
    additionalProperties: false
  RiskOfBias:
    description: A column for each domain, and the words that the sheet has for each judgement.
    properties:
      domains: {}
      overall: {}
      low:
        default: [low, low risk, +]
      some:
        default: [some concerns, unclear, unclear risk, moderate, '?']
      high:
        default: [high, high risk, serious, critical, '-']
    additionalProperties: false
  Route:
    properties:
      yi: {}
      vi: {}
      sei: {}
      ci_low: {}
      ci_high: {}
      n1i: {}
      n2i: {}
      ai: {}
      bi: {}
      ci: {}
      di: {}
      proportion1: {}
      proportion2: {}
      percent1: {}
      percent2: {}
      pre_m1i: {}
      pre_sd1i: {}
      m1i: {}
      pre_m2i: {}
      pre_sd2i: {}
      m2i: {}
      ri: {}
      sd1i: {}
      sd2i: {}
      pairs: {}
      se1i: {}
      se2i: {}
      ti: {}
      fi: {}
      pi: {}
      ni: {}
      mi: {}
      sdi: {}
      ci_low1: {}
      ci_high1: {}
      ci_low2: {}
      ci_high2: {}
      x1i: {}
      t1i: {}
      x2i: {}
      t2i: {}
      xi: {}
      proportion: {}
      percent: {}
      estimate: {}
      oe: {}
      oe_var: {}
      median1: {}
      min1: {}
      lower_q1: {}
      upper_q1: {}
      max1: {}
      median2: {}
      min2: {}
      lower_q2: {}
      upper_q2: {}
      max2: {}
      median: {}
      min: {}
      lower_q: {}
      upper_q: {}
      max: {}
      predictors: {}
      beta: {}
      se_beta: {}
      dfi: {}
      zi: {}
      chi2i: {}
      mu: {}
      cluster_size: {}
      icc: {}
      design_effect: {}
      name: {}
      when:
        additionalProperties: {$ref: '#/$defs/metagrove__plan__conditions__Condition'}
      flip: {default: false}
    additionalProperties: false
  Screening:
    description: The counts of a PRISMA 2020 flow diagram.
    properties:
      identified: {}
      duplicates: {default: 0}
      removed: {default: 0}
      screened: {}
      excluded: {}
      not_retrieved: {default: 0}
      other_sources: {}
      assessed: {}
      reports_excluded: {}
      reports: {}
      studies: {}
      not_pooled: {default: 0}
    additionalProperties: false
  Select:
    description: The best row of each group. Ties are all kept.
    properties:
      within: {}
      lowest: {}
      highest: {}
      prefer: {}
    additionalProperties: false
  SimulatedModerator:
    description: '`effect` is a slope (binary, numeric), or one shift for each level.'
    properties:
      type:
        examples: [binary, nominal, ordinal, numeric]
      levels: {}
      shares: {}
      distribution:
        default: normal
        examples: [normal, uniform]
      per:
        default: study
        examples: [study, effect]
      effect: {}
      missing: {default: 0}
    additionalProperties: false
  Simulation:
    description: A population, a grid over it, and the analysis whose power is wanted.
    properties:
      measure:
        default: SMD
        examples: [SMD, OR, ZCOR]
      n2: {$ref: '#/$defs/Size'}
      ratio: {default: 1}
      control_risk: {default: 0.3}
      effects_per_study:
        $ref: '#/$defs/Size'
        default:
          values: [1]
          distribution: null
          mean: null
          sd: null
          min: null
          max: null
      rho: {default: 0.5}
      tau2_within: {default: 0}
      heterogeneity:
        default: normal
        examples: [normal, skewed]
      moderators:
        additionalProperties: {$ref: '#/$defs/SimulatedModerator'}
      subgroups:
        items: {$ref: '#/$defs/Subgroup'}
      title: {}
      k: {}
      n:
        items: {$ref: '#/$defs/Size'}
      effect:
        default: [0.0]
      tau2:
        default: [0.0]
      strength:
        default: [1.0]
      method:
        examples: [REML, ML, DL, PM, HE, HS, SJ, FE, MH, GLMM]
      test:
        default: adhoc
        examples: [adhoc, knha, z]
      robust:
        default: guarded
        examples: [guarded, plain]
      variance:
        examples: [own, pooled]
      double_zero:
        default: weightless
        examples: [weightless, corrected]
      alpha: {default: 0.05}
      coefficient: {}
      tree: {$ref: '#/$defs/TreeSettings'}
      simulations: {default: 10000}
      target_power: {default: 0.8}
      max_k: {default: 500}
      seed: {}
    additionalProperties: false
  Size:
    description: 'Whole numbers, one a study: `values` in turn, or draws from a distribution.'
    properties:
      values: {}
      distribution:
        examples: [normal, lognormal, poisson, uniform]
      mean: {}
      sd: {}
      min: {}
      max: {}
    additionalProperties: false
  Spread:
    description: A column says in each row which kind it is, or else all are of one kind.
    properties:
      column: {}
      always:
        examples: [variance, SE, CI]
      sd:
        default: [SD, standard deviation]
      variance:
        default: [variance, var]
      se:
        default: [SE, SEM, standard error]
      ci: {}
    additionalProperties: false
  Stack:
    description: Sets of columns that stand side by side, such as one for each time, become rows.
    properties:
      name: {default: set}
      columns: {description: 'Name the new columns, as in {mean: "mean *", SD: "SD *"}.'}
      sets: {}
    additionalProperties: false
  Study:
    description: 'Where an id stands: in one column, in part of one, or in several together.'
    properties:
      column: {}
      drop_suffix: {default: false}
      before: {}
      after: {}
    additionalProperties: false
  Subgroup:
    description: Rows that meet all conditions have their own effect or tau2. The first match counts.
    properties:
      when:
        additionalProperties: {$ref: '#/$defs/metagrove__plan__population__Condition'}
      effect: {}
      tau2: {}
    additionalProperties: false
  TreeSettings:
    properties:
      search:
        default: cart
        examples: [cart, rules]
      model:
        default: random
        examples: [random, fixed]
      lookahead: {default: false}
      min_split: {default: 6}
      min_leaf: {default: 3}
      cp: {}
      max_splits: {default: 5}
      max_depth: {default: 30}
      c: {}
      pruning:
        default: robust
        examples: [robust, paper]
      folds: {default: 10}
      replicates: {default: 100}
      missing:
        default: keep
        examples: [keep, drop]
      rho: {default: 0.5}
      permutations: {default: 999}
      alpha: {default: 0.05}
      adjust: {default: true}
      resamples: {default: 100}
      leave_out: {default: 200}
      seed: {}
      r_seed: {}
      r_sampler:
        default: rejection
        examples: [rejection, rounding]
    additionalProperties: false
  metagrove__plan__conditions__Condition:
    properties:
      values: {}
      min: {}
      max: {}
    additionalProperties: false
  metagrove__plan__population__Condition:
    description: Some levels, or the numbers from `min` up to but not including `max`.
    properties:
      levels: {}
      min: {}
      max: {}
    additionalProperties: false
