library_sources += files(
  'template.c',
  'tuple.c',
)
