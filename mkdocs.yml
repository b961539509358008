site_name: driftbandit
site_description: Multi-armed bandits for rewards that change over time
use_directory_urls: false # so that site/index.html also works without a server
exclude_docs: tools/
hooks: [docs/tools/hooks.py]

theme:
  name: material
  font: false # fetch nothing from other sites
  features: [navigation.sections, navigation.footer, content.code.copy]

validation:
  links:
    anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            extensions: ["docs/tools/hooks.py:FenceExamples"]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Comparing:
      - compare.md
      - tables.md
      - sweeps.md
  - Research:
      - own-policies.md
  - Policies:
      - policies.md
      - tracker.md
      - adswitch.md
      - baselines.md
      - contextual.md
  - Production:
      - live.md
      - routing.md
      - shop.md
      - traffic.md
      - late.md
      - store.md
  - Operations:
      - service.md
      - client.md
      - monitoring.md
      - runbook.md
  - Logs:
      - logs.md
  - Theory:
      - adversaries.md
      - reproductions.md
  - Reference:
      - reference.md
      - policy-examples.md
      - benchmarks.md
      - architecture.md
