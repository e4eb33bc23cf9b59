cmocka = dependency('cmocka', required: false, disabler: true)
jansson = dependency('jansson', required: false, disabler: true)
# Debian's pytest-3 comes first, because another Python's pytest may be ahead of it on the PATH.
pytest = find_program('pytest-3', 'pytest', required: false, disabler: true)
pytest_env = {
  'MUSTER_BUILD': meson.project_build_root(),
  'MUSTER_SANITIZERS': get_option('b_sanitize'),
}

# Muster builds and installs without these, but a run that lacks their suites must not pass.
foreach name, found : {
  'cmocka': not is_disabler(cmocka),
  'jansson': not is_disabler(jansson),
  'pytest': not is_disabler(pytest),
}
  if not found
    advice = f'@name@ is missing, so its tests cannot run. Install it, and use meson setup --reconfigure.'
    warning(advice)
    test(f'@name@-is-missing', find_program('sh'), args: ['-c', 'echo "$0" >&2; exit 1', advice])
  endif
endforeach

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
subdir('linearize')
subdir('cli')
subdir('threads')
subdir('hosts')
subdir('soak')
subdir('fuzz')
subdir('examples')
subdir('manual')
subdir('python')
subdir('tools')
subdir('install')
