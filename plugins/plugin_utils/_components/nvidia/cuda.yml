---
# Which NVIDIA drivers run an image of a CUDA release. docs/audit.md describes the tables. Quote every version.

sources:
  notes:
    source: CUDA Toolkit 13.1 release notes, toolkits and corresponding driver versions
    date: 2026-12-25
  later:
    source: >-
      The same table in the notes of CUDA 13.4, as several third parties quote it; for 13.5, the CUDA version that
      users' driver 620.70.10 reports
    date: 2026-12-29
  minor:
    source: NVIDIA's CUDA compatibility guide, minor version compatibility
    date: 2026-12-25
  volta:
    source: >-
      NVIDIA's CUDA compatibility guide, minor version compatibility; numba-cuda's installation guide for CUDA 13
      beginning at compute capability 7.5
    date: 2026-12-25

# The branch that came with each release. It and later ones run that release and earlier ones.
releases:
  - {version: "11.7", branch: "515", source: notes}
  - {version: "11.8", branch: "520", source: notes}
  - {version: "12.0", branch: "525", source: notes}
  - {version: "12.1", branch: "530", source: notes}
  - {version: "12.2", branch: "535", source: notes}
  - {version: "12.3", branch: "545", source: notes}
  - {version: "12.4", branch: "550", source: notes}
  - {version: "12.5", branch: "555", source: notes}
  - {version: "12.6", branch: "560", source: notes}
  - {version: "12.8", branch: "570", source: notes}
  - {version: "12.9", branch: "575", source: notes}
  - {version: "13.0", branch: "580", source: notes}
  - {version: "13.1", branch: "590", source: notes}
  - {version: "13.2", branch: "595", source: later}
  - {version: "13.3", branch: "610", source: later}
  - {version: "13.4", branch: "615", source: later}
  - {version: "13.5", branch: "620", source: later}

# The oldest branch that runs any release of a series, with fewer features.
series:
  - {version: "11", branch: "450", source: minor}
  - {version: "12", branch: "525", source: minor}
  - {version: "13", branch: "580", dropped: [V100], source: volta}
