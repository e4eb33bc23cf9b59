bench_sources = files(
  'bench.c',
  'clients.c',
  'command.c',
  'histogram.c',
  'messages.c',
  'multicast.c',
  'pacer.c',
  'results.c',
  'team.c',
  'tuples.c',
)
