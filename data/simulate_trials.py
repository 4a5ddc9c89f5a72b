"""Print the example sheet: python data/simulate_trials.py > data/raw/trials.csv

Trials of a made-up drug with three outcomes. It prevents deaths, which are rare, and strokes; it
causes nausea only at a high dose in older patients.
"""

import numpy as np

TRIALS, TAU = 24, 0.08
# The control group's risk, and the true risk ratio.
OUTCOMES = {"Death": (0.006, 0.7), "Stroke": (0.06, 0.75), "Nausea": (0.1, 1.0)}
HARM = 2.0
JUDGEMENTS = ["low", "some concerns", "high"]

random = np.random.default_rng(2018)
print(
    "Trial,Outcome,Events drug,N drug,Events placebo,N placebo,Dose,Age,Setting,"
    "Randomisation,Missing data,Measurement,Overall risk"
)
for trial in range(1, TRIALS + 1):
    size = round(random.lognormal(np.log(280), 0.6))
    sizes = size + random.integers(-5, 6, 2)
    dose, age = 10 * 2 ** (trial % 4), random.integers(48, 78)
    setting = random.choice(["hospital", "primary care"])
    risks = random.choice(3, 3, p=[0.75, 0.18, 0.07])
    coded = ",".join([str(dose), str(age), setting, *(JUDGEMENTS[r] for r in [*risks, max(risks)])])
    for outcome, (risk, ratio) in OUTCOMES.items():
        harmed = outcome == "Nausea" and dose >= 40 and age >= 60
        true_ratio = (HARM if harmed else ratio) * random.lognormal(0, TAU)
        drug, placebo = random.binomial(sizes, [risk * true_ratio, risk])
        print(f"Trial {trial:02},{outcome},{drug},{sizes[0]},{placebo},{sizes[1]},{coded}")
