# Preloaded into a node, so it must not need a sanitizer's runtime of its own.
failing_sync = shared_module(
  'failing-sync',
  'failing_sync.c',
  override_options: 'b_sanitize=none',
)

slow_sync = shared_module('slow-sync', 'slow_sync.c', override_options: 'b_sanitize=none')
moving_names = shared_module(
  'moving-names',
  'moving_names.c',
  dependencies: dependency('dl'),
  override_options: 'b_sanitize=none',
)
idle_skips = shared_module('idle-skips', 'idle_skips.c', override_options: 'b_sanitize=none')
lost_tail = shared_module(
  'lost-tail',
  'lost_tail.c',
  include_directories: includes,
  dependencies: dependency('dl'),
  override_options: 'b_sanitize=none',
)

cli_env = {
  'MUSTER_PROGRAM': muster_program.full_path(),
  'MUSTER_FAILING_SYNC': failing_sync.full_path(),
  'MUSTER_SLOW_SYNC': slow_sync.full_path(),
  'MUSTER_MOVING_NAMES': moving_names.full_path(),
  'MUSTER_IDLE_SKIPS': idle_skips.full_path(),
  'MUSTER_LOST_TAIL': lost_tail.full_path(),
  'MUSTER_SHIM': shim.full_path(),
}

cli_names = ['usage', 'text', 'write', 'space', 'leases', 'work', 'wait', 'serve', 'crashes']
cli_names += ['queues', 'topics', 'handlers', 'forward']
cli_names += ['tls', 'failover']
cli_names += ['stomp', 'stomp_buffers']
cli_names += ['http', 'websocket', 'passwords', 'metrics']
cli_names += ['listings', 'console']
cli_names += ['join', 'membership', 'lead']
cli_names += ['cluster', 'cluster_folders', 'backup']
cli_names += ['stores', 'bad_days']
cli_names += ['bench']
cli_names += ['files', 'limits', 'flow']
cli_names += ['readiness']

foreach name : cli_names
  test(
    'cli-' + name,
    pytest,
    args: files('test_@0@.py'.format(name)),
    env: cli_env,
    depends: [muster_program, failing_sync, slow_sync, moving_names, idle_skips, lost_tail, shim],
    timeout: 300,
  )
endforeach

histogram_sources = files('test_histogram.c', '../../runtime/program/bench/histogram.c')
test('histogram', executable('test_histogram', histogram_sources, dependencies: test_deps))
