# These see the library as its users do, so they link the shared one.
api_test_deps = [cmocka, muster_dep, dependency('threads')]
api_fixture = static_library(
  'api-fixture',
  'fixture.c',
  'party.c',
  'post.c',
  'proxy.c',
  include_directories: includes,
  dependencies: api_test_deps,
)

foreach name : [
  'acknowledge',
  'content',
  'destination',
  'closing',
  'cluster',
  'format',
  'future',
  'group',
  'killed',
  'lease',
  'limits',
  'listen',
  'load',
  'loop',
  'message',
  'open',
  'pool',
  'queue',
  'reconnect',
  'request',
  'space',
  'subscription',
  'topic',
  'transaction',
  'tuple',
  'watch',
]
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      include_directories: includes,
      link_with: api_fixture,
      dependencies: api_test_deps,
    ),
    suite: 'api',
    timeout: 180,
  )
endforeach

# Only a static link can wrap the library's own calls.
test(
  'allocation',
  executable(
    'test_allocation',
    'test_allocation.c',
    'fixture.c',
    link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=strndup',
    dependencies: test_deps,
  ),
  suite: 'api',
)

foreach name, extra : {
  'envelope': {},
  'group_discovery': {'sources': ['fixture.c', 'party.c'], 'wrap': 'uv_getaddrinfo'},
  'group_wire': {'sources': ['fixture.c', 'party.c', 'tap.c'], 'wrap': 'sendmmsg'},
  'heap': {},
  'key': {'sources': ['fixture.c']},
  'refusal': {'sources': ['fixture.c', 'post.c', 'proxy.c'], 'wrap': 'journal_reserve'},
  'later_store': {'sources': ['fixture.c']},
  'station': {'sources': ['fixture.c', 'party.c']},
}
  test(
    name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      extra.get('sources', []),
      link_args: 'wrap' in extra ? ['-Wl,--wrap=' + extra['wrap']] : [],
      dependencies: test_deps,
    ),
    suite: 'api',
    timeout: 180,
  )
endforeach
