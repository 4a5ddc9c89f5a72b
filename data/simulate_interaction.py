"""Print the example sheet: python data/simulate_interaction.py > data/raw/interaction.csv

A pure interaction, after the balanced design of Li, Dusseldorp et al.: the true effect is 0.5 where
x1 differs from x2, and 0 elsewhere, so that neither moderator has a main effect.
"""

import numpy as np

STUDIES, EFFECT, TAU2, MEAN_SIZE = 60, 0.5, 0.01, 160

random = np.random.default_rng(2018)
print("study,mean_treated,sd_treated,n_treated,mean_control,sd_control,n_control,x1,x2,x3,x4")
for study in range(STUDIES):
    x1, x2 = divmod(study % 4, 2)
    x3, x4 = random.uniform(), random.integers(2)
    true_effect = random.normal(EFFECT * (x1 != x2), np.sqrt(TAU2))
    size = max(10, round(random.normal(MEAN_SIZE, MEAN_SIZE / 3) / 2))  # of each group
    groups = (random.normal(mean, 1, size) for mean in (true_effect, 0))
    cells = ",".join(f"{group.mean():.3f},{group.std(ddof=1):.3f},{size}" for group in groups)
    print(f"Study {study + 1:02},{cells},{x1},{x2},{x3:.2f},{x4}")
