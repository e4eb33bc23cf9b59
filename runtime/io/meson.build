library_sources += files(
  'disk.c',
  'store.c',
)
