site_name: gluonish
site_description: "Gluon on JAX: MXNet's imperative API, compiled by XLA."
site_dir: build/site
strict: true
use_directory_urls: false # so that the site can be read from the disk

nav: # scripts/site_hooks.py adds the tutorials and the API reference
  - Start:
      - Overview: index.md
      - getting-started.md
      - installing.md
      - migrating.md
      - compatibility.md
  - Guides:
      - arrays.md
      - sparse.md
      - autograd.md
      - Blocks: blocks.md
      - Layers: layers.md
      - recurrent.md
      - transformers.md
      - losses-and-metrics.md
      - probability.md
      - training.md
      - data.md
      - text.md
      - Estimator: estimator.md
      - distributed.md
      - export.md
      - onnx-import.md
      - serving.md
      - jax.md
      - Debugging: debugging.md
      - profiling.md
      - testing.md
  - MXNet 1.x:
      - gluon-1.md
      - symbols.md
      - module.md
      - Operators: operators.md
  - Reference:
      - performance.md
      - file-formats.md
      - security.md
      - coverage.md
      - architecture.md
      - development.md
      - Changelog: CHANGELOG.md

validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn
  omitted_files: warn

not_in_nav: |
  /*/**

hooks: [scripts/site_hooks.py]
watch: [README.md]

theme:
  name: material
  font: false # the site loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [site.css]

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_options: { warnings: false } # the types are in the signatures
            docstring_section_style: list
            extensions: ["scripts/site_hooks.py:AsInHelp"]
            heading_level: 3
            line_length: 100000 # the browser wraps signatures, so no formatter is started
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_if_no_docstring: true
            show_root_toc_entry: false
            show_source: false
