site_name: bayesbandit
strict: true
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
nav:
  - Which policy: index.md
  - Guide:
      - guide/policies.md
      - guide/models.md
      - guide/changing.md
      - guide/running.md
      - guide/posteriors.md
      - guide/samplers.md
      - guide/diagnostics.md
      - guide/selection.md
      - guide/mdps.md
      - guide/theory.md
      - guide/studies.md
      - guide/asirra.md
      - guide/tables.md
      - guide/logs.md
      - guide/evaluation.md
      - guide/answers.md
      - guide/live.md
      - guide/serving.md
  - Reference:
      - reference/defaults.md
      - reference/numpyro.md
      - reference/mathematics.md
      - reference/papers.md
      - reference/formats.md
      - reference/api.md
      - reference/architecture.md
  - Measurements:
      - measurements/arena.md
      - measurements/calibration.md
      - measurements/results.md
      - measurements/minimax.md
      - measurements/speed.md
      - measurements/models.md
      - measurements/mdps.md
