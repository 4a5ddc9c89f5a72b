seed: 1
reviews:
  redundancy:
    title: Verbal redundancy in multimedia learning
    data: data/raw/adesope_complete.csv
    study: null
    label: study
    effect: {measure: SMD, yi: g, vi: vg.o, ni: n}
    baseline: {test: z}
    moderators:
      edu: nominal
      comparison: nominal
      pacing: nominal
      redundancy: {type: ordinal, levels: [l, m, h]}
      yop: numeric
