test(
  'install',
  pytest,
  args: meson.current_source_dir(),
  env: pytest_env,
  depends: [muster_program, static_libmuster, reference],
  timeout: 120,
)
