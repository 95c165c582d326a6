# From the project's root: micromamba create -f environment.yml  (or: conda env create)
name: biaslab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .
