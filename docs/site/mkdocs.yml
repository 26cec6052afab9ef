# From the top folder, `mkdocs build -f docs/site/mkdocs.yml` writes dist/site. A broken link fails the build.
site_name: dcm
docs_dir: ..
site_dir: ../../dist/site
exclude_docs: |
  /site/*
  !/site/style.css
extra_css: [site/style.css]
use_directory_urls: false # so that the pages also work without a server
strict: true
validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: readthedocs
  highlightjs: false # it would load from another site
hooks: [hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
