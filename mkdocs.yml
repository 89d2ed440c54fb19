site_name: genoscan
theme: readthedocs

nav:
  - index.md
  - tutorial.md
  - Analyses:
      - structures.md
      - regions.md
      - promoters.md
      - variants.md
      - predict.md
      - browser.md
  - Models:
      - models.md
      - a-b-dna.md
      - nucleosomes.md
      - training.md
  - Reference:
      - commands.md
      - python.md
      - reference.md
      - definitions.md
      - inputs.md
      - outputs.md
      - cluster.md
  - Project:
      - benchmarks.md
      - architecture.md
      - development.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            show_root_heading: true
            show_source: false
