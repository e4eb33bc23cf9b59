project(
  'muster',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wvla',
    '-Wno-format-pedantic', # %p takes a pointer to a muster_value
    '-mstringop-strategy=libcall', # GCC's own way to zero a struct is slower than memset
  ),
  language: 'c',
)

uv = dependency('libuv', version: '>=1.44')
msgpack = dependency('msgpack-c', 'msgpack')
xxhash = dependency('libxxhash')
crypto = dependency('libcrypto', version: '>=3.0')
ssl = dependency('libssl', version: '>=3.0')
cc.has_header('bsd/sys/tree.h', required: true)
library_deps = [uv, msgpack, xxhash, ssl, crypto, dependency('threads'), cc.find_library('m')]

public_includes = include_directories('include')
includes = [include_directories('.'), public_includes]

library_sources = []
subdir('base')
subdir('space')
subdir('pubsub')
subdir('groups')
subdir('runtime/log')
subdir('runtime/node')
subdir('runtime/io')
subdir('runtime/api')

# Tests link this archive, to reach what the shared library hides.
internals = static_library(
  'muster-internals',
  library_sources,
  c_args: '-DMUSTER_VERSION="@0@"'.format(meson.project_version()),
  include_directories: includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
shared_libmuster = shared_library(
  'muster',
  link_whole: internals,
  include_directories: public_includes, # for the uninstalled pkg-config file
  dependencies: library_deps,
  version: meson.project_version(),
  install: true,
)

# Visibility hides nothing in an archive. Only once its objects are one can their names be local.
merged = custom_target(
  input: internals,
  output: 'muster-merged.o',
  command: [
    cc.cmd_array(),
    get_option('b_lto') ? '-flto' : [],
    cc.get_id() == 'gcc' ? '-flinker-output=nolto-rel' : [],
    ['-r', '-nostdlib', '-Wl,--whole-archive', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
sealed = custom_target(
  input: merged,
  output: 'muster.o',
  command: [find_program('objcopy'), '--localize-hidden', '@INPUT@', '@OUTPUT@'],
)
static_libmuster = static_library('muster', sealed, dependencies: library_deps, install: true)

muster_dep = declare_dependency(
  link_with: get_option('default_library') == 'static' ? static_libmuster : shared_libmuster,
  include_directories: public_includes,
  dependencies: uv,
)
meson.override_dependency('muster', muster_dep)
install_subdir('include/muster', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  shared_libmuster,
  libraries_private: library_deps,
  description: 'Coordination through tuple spaces, messages and process groups',
)

wants_tests = get_option('tests') and not meson.is_subproject()
if get_option('program').disable_auto_if(meson.is_subproject()).allowed()
  subdir('runtime/program')
  subdir('packaging')
  meson.override_find_program('muster', muster_program)
elif wants_tests
  error('The tests need the program. Add -Dtests=false to build only the library.')
endif

if wants_tests
  subdir('examples')
  subdir('bench')
  subdir('tests')
endif
