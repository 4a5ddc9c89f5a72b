seed: 4
reviews:
  zero_cells:
    data: data/raw/trials.csv
    study: trial
    effect: {measure: OR, ai: e1, n1i: n1, ci: e2, n2i: n2}
    moderators: {blind: nominal, dose: numeric}
    detectable: {simulations: 0}
    claims: [{result: k, value: 12}]
  peto:
    data: data/raw/trials.csv
    study: trial
    effect: {measure: PETO, ai: e1, n1i: n1, ci: e2, n2i: n2}
    baseline: {method: FE}
  few:
    data: data/raw/trials.csv
    study: trial
    include: {trial: [T1, T2, T3]}
    effect: {measure: RR, ai: e1, n1i: n1, ci: e2, n2i: n2}
  prevalence:
    data: data/raw/trials.csv
    study: trial
    effect: {measure: PR, xi: e1, ni: n1}
  correlation:
    data: data/raw/trials.csv
    study: trial
    effect: {measure: COR, ri: r, ni: n2}
  shared:
    data: data/raw/arms.csv
    study: study
    effect: {measure: SMD, m1i: m1, sd1i: sd1, n1i: n1, m2i: m2, sd2i: sd2, n2i: n2,
             shared_control: control}
    moderators: {site: nominal, weeks: numeric}
    baseline: {rho: 0.3}
    trees:
      random: {replicates: 5, permutations: 99, resamples: 5, leave_out: 3}
    detectable: {simulations: 0}
simulations:
  rare: {measure: OR, k: [3, 8], n: 40, control_risk: 0.03, effect: 0.5, simulations: 200,
         target_power: null}
  small: {k: 4, n: 8, effect: 0.5, effects_per_study: 2, simulations: 200, target_power: null}
