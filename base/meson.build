library_sources += files(
  'buffer.c',
  'check.c',
  'equal.c',
  'error.c',
  'memory.c',
  'pack.c',
  'reader.c',
  'sorted.c',
  'table.c',
  'timers.c',
  'utf8.c',
  'value.c',
)
