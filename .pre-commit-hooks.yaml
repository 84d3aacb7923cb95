- id: relcon
  name: relcon check
  description: Check CUDA arch lists and build matrices. Needs no build, toolkit or GPU.
  entry: relcon check --sources-only
  language: python
  pass_filenames: false
  always_run: true
