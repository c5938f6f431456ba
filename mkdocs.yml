# The docs as a site, which Zensical builds.
site_name: gapscope
site_dir: build/site
# So that the site also works from a folder, with no server.
use_directory_urls: false
theme:
  font: false
  features: [content.code.copy, navigation.indexes, navigation.tabs]

nav:
  - Start:
      - index.md
      - install.md
      - tutorial.md
  - Guides:
      - guides/trainer.md
      - guides/generation.md
      - guides/idle-gpu.md
      - guides/out-of-memory.md
      - guides/hang.md
      - guides/cluster.md
      - guides/ci.md
      - guides/jax-faster.md
  - Reference:
      - Help:
          - fixes/index.md
          - glossary.md
          - troubleshooting.md
          - agents.md
      - Recording:
          - recording.md
          - attach.md
          - long-runs.md
          - ranks.md
          - secrets.md
          - importing.md
          - performance.md
      - The report:
          - report.md
          - ledger.md
          - phases.md
          - findings.md
          - known-calls.md
          - efficiency.md
          - peaks.md
          - memory.md
          - stalls.md
          - viewer.md
      - Measuring changes:
          - try.md
          - try-files.md
          - diff.md
          - check.md
          - bench.md
          - workloads.md
      - Frameworks:
          - torch-compile.md
          - jax.md
          - tensorflow.md
          - julia.md
          - numpy-and-libtorch.md
          - cuda.md
      - Programming:
          - python.md
          - trace-format.md
          - development.md
