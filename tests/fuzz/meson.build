# For ./dev fuzz, which builds them with clang. They are no part of the tests.
program_folder = '../../runtime/program'
program_parts = [console_sources, gateway_sources]
foreach name : ['copy', 'json_print', 'json_read', 'json_tags', 'placeholder', 'words']
  program_parts += files(program_folder / 'notation' / name + '.c')
endforeach
foreach name : ['input', 'options', 'report', 'text']
  program_parts += files(program_folder / name + '.c')
endforeach

fuzz_deps = [test_deps, gateway_deps, jansson, yajl]
fuzz_parts = static_library(
  'fuzz-parts',
  'conversation.c',
  'forger.c',
  'fuzz.c',
  'loop.c',
  'script.c',
  'visit.c',
  '../support/json.c',
  program_parts,
  rig_sources,
  dependencies: fuzz_deps,
  build_by_default: false,
)

# Each with its simulator, and the functions that are wrapped.
fuzzers = {
  'backup': [[], ['log_reserve']],
  'client': [[], []],
  'cluster': [
    cluster_simulator,
    ['client_receive', 'group_next_event', 'group_send_to', 'log_reserve', 'malloc', 'realloc', 'tail_add'],
  ],
  'envelope': [[], []],
  'group': [simulator, []],
  'http': [[], []],
  'json': [[], []],
  'lines': [[], []],
  'node': [[], ['log_reserve']],
  'selector': [selector_fixture, []],
  'stomp': [[], []],
  'store': [[], ['log_reserve']],
  'words': [[], []],
}

foreach name, needs : fuzzers
  flags = ['-fsanitize=fuzzer', '-no-pie'] # addresses sway libFuzzer's choices
  foreach function : needs[1]
    flags += '-Wl,--wrap=' + function
  endforeach
  executable(
    'fuzz_' + name,
    'fuzz_@0@.c'.format(name),
    link_with: [needs[0], fuzz_parts],
    link_args: flags,
    dependencies: fuzz_deps,
    build_by_default: false,
  )
endforeach
