# What is installed beside the program.
datadir = get_option('datadir')
docdir = datadir / 'doc/muster'
install_data('../README.md', '../CHANGELOG.md', '../LICENSE', install_dir: docdir)
install_subdir('../docs', install_dir: docdir)
install_subdir('../examples', install_dir: docdir, exclude_files: 'meson.build')

# systemd looks under lib, whatever libdir is.
configure_file(
  input: 'muster.service.in',
  output: 'muster.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system',
)
install_data('sysusers.conf', rename: 'muster.conf', install_dir: 'lib/sysusers.d')

reference = []
if meson.is_cross_build()
  message('The man page and the completions are left out, since making them runs the program.')
else
  reference = custom_target(
    'reference',
    input: ['templates/man', 'templates/bash', 'templates/zsh', 'templates/fish'],
    output: ['muster.1', 'muster', '_muster', 'muster.fish'],
    command: [files('reference.py'), muster_program, '--from', '@INPUT@', '--to', '@OUTPUT@'],
    depend_files: 'help_text.py',
    env: {'PYTHONDONTWRITEBYTECODE': '1'},
    install: true,
    install_dir: [
      get_option('mandir') / 'man1',
      datadir / 'bash-completion/completions',
      datadir / 'zsh/site-functions',
      datadir / 'fish/vendor_completions.d',
    ],
  )
endif
