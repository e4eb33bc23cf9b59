cmocka = dependency('cmocka', required: false, disabler: true)

# What a C test links: every module, hidden names included.
test_deps = [
  cmocka,
  declare_dependency(
    link_with: internals,
    include_directories: includes,
    dependencies: library_deps,
  ),
]

subdir('structure')
subdir('base')
subdir('selector')
subdir('space')
subdir('groups')
subdir('log')
subdir('node')
subdir('pubsub')
subdir('cluster')
subdir('api')
subdir('cli')
subdir('hosts')
subdir('linearize')
subdir('examples')
subdir('manual')
subdir('python')
subdir('tools')
