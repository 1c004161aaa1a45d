# The manual as a site: `make docs` builds it into site/.
site_name: rlrun
site_description: A config-driven runner for deep reinforcement learning
use_directory_urls: false  # so that site/index.html can be opened from the disk
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The system's fonts: the site loads nothing from another host.
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - Getting started:
      - tutorial.md
      - python.md
      - from-sb3.md
      - hydra.md
  - Running experiments:
      - configuration.md
      - defaults.md
      - runs.md
      - tracking.md
      - warnings.md
      - other-trackers.md
      - sweeps.md
      - compare.md
  - Machines:
      - gpu.md
      - processes.md
      - platforms.md
  - Algorithms and envs:
      - which-algorithm.md
      - algorithms.md
      - policy-gradient.md
      - off-policy.md
      - value-based.md
      - continuous-control.md
      - representations.md
      - environments.md
      - vector-envs.md
  - Other kinds of problem:
      - goals.md
      - multi-agent.md
      - offline.md
  - Your own code:
      - own-env.md
      - tensor-envs.md
      - extending.md
      - methods.md
      - architecture.md
  - Reference:
      - reference.md
      - metrics.md
      - api.md
      - speed.md
      - scores.md
