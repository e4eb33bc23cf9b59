library_sources += files(
  'pattern.c',
  'tuple.c',
)
