# conda env create -f environment.yml, from the repository's root; micromamba works too.
name: graphite
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
