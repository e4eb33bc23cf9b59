# For ./dev test --threads, which runs this suite and the API's.
threads_shim = shared_module(
  'threads-shim',
  'shim.c',
  dependencies: dependency('dl'),
  override_options: 'b_sanitize=none',
)

if get_option('b_sanitize') != 'thread'
  subdir_done()
endif

add_test_setup('threads', env: {'LD_PRELOAD': threads_shim.full_path()}, is_default: true)

foreach name, cases : {
  'serve': 'stops_cleanly or failed_sync',
  'work': 'several_workers or a_signal_stops',
  'crashes': 'every_job_has_one_result or written_once_across',
  'cluster': 'leader_is_killed or catches_up',
}
  test(
    'threads-' + name,
    pytest,
    args: [files('../cli/test_@0@.py'.format(name)), '-k', cases],
    env: cli_env,
    depends: [muster_program, failing_sync, threads_shim],
    suite: 'threads',
    timeout: 300,
  )
endforeach
