seed: 1
reviews:
  wetlands:
    title: Wetland animals and the amount of wetland around them
    data: data/raw/quesnelle_species.xlsx
    study: Study
    label: Species
    effect: {measure: ZCOR, ri: ESr, ni: n}
    moderators:
      Taxa: nominal
      Study.Type: nominal
      Sampling.Effort: nominal
      Repro: numeric
      Home.Range.(ha): numeric
      Length.(cm): numeric
