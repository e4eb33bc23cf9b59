test(
  'structure',
  pytest,
  args: meson.current_source_dir(),
  env: pytest_env,
  depends: internals,
  timeout: 300,
)
