simulator = static_library(
  'simulator',
  'checker.c',
  'history.c',
  'network.c',
  'sim.c',
  'stage.c',
  'trace.c',
  dependencies: test_deps,
)

foreach name : ['seeds', 'membership', 'view_change', 'messages', 'costs', 'robustness']
  program = executable(
    'test_' + name,
    'test_@0@.c'.format(name),
    link_with: simulator,
    dependencies: test_deps,
  )
  test(name, program, suite: 'groups', timeout: 300)
endforeach

executable('traffic', 'traffic.c', link_with: simulator, dependencies: test_deps)
