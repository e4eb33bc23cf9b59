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
libmuster = library(
  'muster',
  link_whole: internals,
  include_directories: public_includes, # for the uninstalled pkg-config file
  dependencies: library_deps,
  version: meson.project_version(),
  install: true,
)
muster_dep = declare_dependency(
  link_with: libmuster,
  include_directories: public_includes,
  dependencies: uv,
)
install_subdir('include/muster', install_dir: get_option('includedir'))
import('pkgconfig').generate(libmuster, description: 'Coordination through tuple spaces')

subdir('runtime/program')
subdir('examples')
subdir('bench')
subdir('tests')
