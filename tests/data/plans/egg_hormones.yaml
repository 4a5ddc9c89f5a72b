seed: 1
reviews:
  eggs:
    title: Egg hormones and fitness
    data: data/raw/egg_hormones_raw.csv
    study: StudyID
    missing:
      TestDirection: [unclear]
      TestStat_N_clutch: [unclear]
    effect:
      measure: ZCOR
      direction: TestDirection
      shared_control: Shared_control_ID
      routes:
        - &sd
          when: {Var_type: SD, Exp_N_level: offspring}
          m1i: Exp_Mean
          sd1i: Exp_Var
          n1i: Exp_N_off
          m2i: Control_Mean
          sd2i: Control_Var
          n2i: Control_N_off
        - {<<: *sd, when: {Var_type: SD}, n1i: Exp_N_clutch, n2i: Control_N_clutch}
        - &se
          when: {Var_type: [SE, SEM], Exp_N_level: offspring}
          m1i: Exp_Mean
          se1i: Exp_Var
          n1i: Exp_N_off
          m2i: Control_Mean
          se2i: Control_Var
          n2i: Control_N_off
        - {<<: *se, when: {Var_type: [SE, SEM]}, n1i: Exp_N_clutch, n2i: Control_N_clutch}
        - {<<: *se, n1i: null, n2i: null, ni: TestStat_N_off}
        - {<<: *se, when: {Var_type: [SE, SEM]}, n1i: null, n2i: null, ni: TestStat_N_clutch}
        - when: {TestStat_Type: [Pearson, Spearman], TestStat_N_level: offspring}
          ri: TestStat_Value
          ni: TestStat_N_off
        - when: {TestStat_Type: [Pearson, Spearman]}
          ri: TestStat_Value
          ni: TestStat_N_clutch
        - &t
          when: {TestStat_Type: [t-test, t-test (general linear model)]}
          ti: TestStat_Value
          dfi: TestStat_df
        - {<<: *t, dfi: null, ni: TestStat_N_off}
        - {<<: *t, dfi: null, ni: TestStat_N_clutch}
        - &f
          when:
            TestStat_Type:
              - F-test
              - F-test (ANOVA)
              - F-test (mixed model)
              - F-test (linear model)
              - F-test (linear mixed model)
              - F-test (general linear model)
              - F-test (generalized linear model)
              - F-test (repeated-measure models)
          fi: TestStat_Value
          dfi: TestStat_df
        - {<<: *f, dfi: null, ni: TestStat_N_clutch}
        - when:
            TestStat_Type: &chi
              - Chi-square
              - Chi-square (mixed model)
              - Chi-square (generalized linear model)
              - Chi-square (negative binomial mixed model)
            TestStat_N_level: offspring
          chi2i: TestStat_Value
          ni: TestStat_N_off
        - {when: {TestStat_Type: *chi}, chi2i: TestStat_Value, ni: TestStat_N_clutch}
    moderators:
      Study_type: nominal
      Developmental_mode: nominal
      Off_sex: nominal
      Off_life_stage:
        type: ordinal
        levels: [hatching, before independence, after independence]
      Year: numeric
