fake_disk_sources = files('../support/fake_disk.c')

foreach name : ['crash', 'damage', 'room']
  sources = ['test_@0@.c'.format(name), 'rig.c', fake_disk_sources]
  test(name, executable('test_' + name, sources, dependencies: test_deps), suite: 'log', timeout: 180)
endforeach

test(
  'store',
  executable('test_store', 'test_store.c', dependencies: test_deps),
  suite: ['log', 'threads'],
  timeout: 180,
)
