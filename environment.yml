# From this folder: conda env create --file environment.yml
# Snakemake is not on conda-forge, so conda gives Python and pip the rest.
name: metagrove
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[slurm]
