library_sources += files(
  'commit.c',
  'format.c',
  'job.c',
  'log.c',
  'recovery.c',
  'replay.c',
  'room.c',
  'snapshot.c',
)
