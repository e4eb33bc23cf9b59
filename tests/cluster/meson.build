cluster_simulator = static_library(
  'cluster-simulator',
  'checker.c',
  'faults.c',
  'guest.c',
  'host.c',
  'sim.c',
  'stage.c',
  'work.c',
  '../groups/network.c',
  '../groups/trace.c',
  '../node/digest.c',
  fake_disk_sources,
  dependencies: test_deps,
)

foreach name : ['seeds', 'service', 'folders', 'full']
  program = executable(
    'test_' + name,
    'test_@0@.c'.format(name),
    link_whole: cluster_simulator,
    dependencies: json_deps,
    link_args: [
      '-Wl,--wrap=tail_add,--wrap=group_next_event,--wrap=log_reserve',
      '-Wl,--wrap=malloc,--wrap=realloc',
    ],
  )
  test('cluster_' + name, program, suite: 'cluster', timeout: 300)
endforeach
