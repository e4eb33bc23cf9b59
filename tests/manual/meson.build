test(
  'manual',
  pytest,
  args: meson.current_source_dir(),
  env: pytest_env,
  depends: muster_program,
  timeout: 300,
)
