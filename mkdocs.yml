site_name: lagsep
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
exclude_docs: "*.py"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            show_root_heading: true
            show_source: false
nav:
  - Start here: index.md
  - Walks:
      - Cleaning EEG: walks/eeg.md
      - The foetal ECG: walks/ecg.md
      - Talkers in a room: walks/room.md
      - Who reaches whom in a noisy mixture: walks/noisy.md
  - Guides:
      - Which source reaches which channel: inference.md
      - Cleaning and labels: cleaning.md
      - Removing blinks in MNE: mne.md
      - Separating sounds: sounds.md
      - Methods: methods.md
      - Sensor noise and the number of sources: noise.md
      - Lags and diagnostics: lags.md
      - Plots and the report: plots.md
      - scikit-learn: scikit-learn.md
      - Long recordings, Dask and the GPU: scaling.md
      - Coming from R or EEGLAB: migrating.md
  - Reference:
      - The command line: command-line.md
      - File formats: formats.md
      - Tables: tables.md
      - Inputs and limits: inputs.md
      - The mathematics: mathematics.md
      - Python API: api.md
      - Architecture: architecture.md
  - Measured:
      - Speed: benchmarks.md
      - Accuracy: accuracy.md
      - The papers' results: papers.md
