seed: 1
reviews:
  fear:
    title: SSRIs and fear learning
    data: data/raw/fearlearning_dat.csv
    study: {column: article code, drop_suffix: true}
    label: article code
    effect: &means
      measure: SMD
      m1i: mean experimental group
      sd1i: sd experimental group
      n1i: number of animals in intervention group
      m2i: mean control group
      sd2i: sd control group
      n2i: number of animals in control group
    moderators:
      drug:
        type: nominal
        column: type of ssri
        rename: {Fluovoxamine: Fluvoxamine, Setraline: Sertraline}
      species: nominal
      type of test: nominal
      Process: nominal
  context:
    title: SSRIs and the retrieval of contextual fear
    data: data/raw/fearlearning_dat.csv
    study: null
    label: article code
    include: {Process: [Acq retr to ctx]}
    effect: *means
    baseline: {test: z}
    moderators:
      type of ssri: nominal
      disease induction: nominal
      species: nominal
