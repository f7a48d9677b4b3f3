# The manual's site. scripts/manual gathers the pages, and builds it.
site_name: Lockstep
docs_dir: build/manual-pages
site_dir: build/manual
use_directory_urls: false
theme: { name: readthedocs, highlightjs: false }
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
nav:
  - README.md
  - Tutorials: [docs/tutorials/your-model.md, docs/tutorials/genome-browser.md, docs/tutorials/slurm.md]
  - Guides:
      - docs/models.md
      - docs/python.md
      - docs/genomics.md
      - docs/sweeps.md
      - docs/fine-tuning.md
      - docs/clusters.md
      - docs/troubleshooting.md
      - docs/glossary.md
  - Reference:
      - docs/apps.md
      - docs/flags.md
      - docs/archives.md
      - docs/data.md
      - docs/formats.md
      - docs/limits.md
      - docs/building.md
      - docs/accuracy.md
      - docs/performance.md
  - C++:
      - docs/library.md
      - docs/ops.md
      - docs/pytorch.md
      - API reference: api/annotated.html
  - Development: [docs/architecture.md, docs/contributing.md, docs/testing.md]
