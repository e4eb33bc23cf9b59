test(
  'tools',
  pytest,
  args: meson.current_source_dir(),
  env: pytest_env,
  depends: [muster_program, load_generators],
  timeout: 120,
)
