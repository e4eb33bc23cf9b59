selector_test_deps = [test_deps, jansson]
selector_fixture = static_library(
  'selector-fixture',
  'fixture.c',
  '../support/json.c',
  dependencies: selector_test_deps,
)

# A locale whose decimal mark is a comma, where the machine can build one.
comma_locale = []
localedef = find_program('localedef', required: false)
if localedef.found() and import('fs').exists('/usr/share/i18n/locales/de_DE')
  comma_locale = custom_target(
    output: 'comma',
    command: [localedef, '-i', 'de_DE', '-f', 'ISO-8859-1', meson.current_build_dir() / 'comma'],
    build_by_default: true,
  )
endif

foreach name : ['cases', 'language', 'errors', 'limits', 'sieve', 'sieve_cost']
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: selector_fixture,
      dependencies: selector_test_deps,
    ),
    suite: 'selector',
    workdir: meson.current_source_dir(),
    env: {'LOCPATH': meson.current_build_dir()},
    depends: comma_locale,
    timeout: 120,
  )
endforeach
