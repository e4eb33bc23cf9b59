foreach name : ['requests', 'storage', 'backlog', 'overdue', 'routing']
  sources = ['test_@0@.c'.format(name), 'post.c', '../node/talk.c', rig_sources]
  program = executable('test_' + name, sources, dependencies: json_deps)
  test('pubsub_' + name, program, suite: 'pubsub', timeout: 300)
endforeach

test(
  'pubsub_faults',
  executable(
    'test_faults',
    'test_faults.c',
    'courier.c',
    '../node/world.c',
    rig_sources,
    dependencies: json_deps,
    link_args: '-Wl,--wrap=log_append',
  ),
  suite: 'pubsub',
  timeout: 300,
)
