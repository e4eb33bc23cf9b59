shim = shared_module('shim', 'shim.c', override_options: 'b_sanitize=none')

# For ./dev linearize, which is no part of the tests.
alias_target(
  'linearize',
  muster_program,
  executable('clients', 'clients.c', dependencies: [muster_dep, dependency('threads')]),
  shim,
)
