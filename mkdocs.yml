site_name: augfuse
site_dir: build/manual
use_directory_urls: false
theme: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - installing.md
  - migrating.md
  - gallery.md
  - steps.md
  - recipes.md
  - labels.md
  - detection.md
  - volumes.md
  - sources.md
  - shards.md
  - images.md
  - loader.md
  - commands.md
  - inference.md
  - operators.md
  - reference.md
  - performance.md
  - timings.md
  - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [scripts/argument_lists.py]
            docstring_style: null
            filters: ["!^_", "^__call__$", "!^(opening_step|read_many)$"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_source: false
