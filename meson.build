# Builds and installs the same files as the Makefile, from the same sources.
project(
  'livemv',
  'cpp',
  version: '0.2',
  license: 'PostgreSQL',
  meson_version: '>=0.61',
  default_options: [
    'b_lto=true',
    'buildtype=debugoptimized',
    'cpp_std=c++20',
    'cpp_eh=none',
    'cpp_rtti=false',
    'warning_level=2',
  ],
)

pg_config = get_option('pg_config')
if pg_config == ''
  pg_config = run_command('sh', '-c', 'echo "${PG_CONFIG:-pg_config}"', check: true).stdout().strip()
endif
pg_config = find_program(pg_config)
server = {}
foreach name : ['version', 'includedir', 'includedir-server', 'pkglibdir', 'sharedir']
  server += {name: run_command(pg_config, '--' + name, check: true).stdout().strip()}
endforeach
extension_dir = server['sharedir'] / 'extension'

if not import('fs').read('livemv.control').contains(
  'default_version = \'@0@\''.format(meson.project_version()),
)
  error('meson.build and livemv.control name different versions')
endif

# After adding or removing a file, run "meson setup --reconfigure".
list_files = ['sh', '-c', 'find "$1" -name "$2" | LC_ALL=C sort', 'sh']
sources = run_command(list_files, 'src', '*.cpp', check: true).stdout().split()
script_parts = run_command(list_files, 'sql/install', '*.sql', check: true).stdout().split()
upgrade_scripts = run_command(list_files, 'sql', 'livemv--*--*.sql', check: true).stdout().split()

# The server's inline functions rely on -fwrapv and -fno-strict-aliasing. GCC's SLP vectorizer
# copies a Row through the stack, which stalls every call that passes one.
flags = [
  '-Wno-missing-field-initializers',
  '-fwrapv',
  '-fno-strict-aliasing',
  '-fno-plt',
  '-fno-tree-slp-vectorize',
  '-fstack-protector-strong',
  '-D_GNU_SOURCE',
  '-DLIVEMV_VERSION="@0@"'.format(meson.project_version()),
  '-isystem' + server['includedir-server'],
  '-idirafter' + server['includedir'],
  '-idirafter' + meson.current_source_dir() / 'src/pg/compat',
]
# Before 16 the server leaves PGDLLEXPORT empty, which hidden visibility would make useless.
if server['version'].split()[1].version_compare('<16')
  flags += '-DPGDLLEXPORT=__attribute__((visibility("default")))'
endif

meson.get_compiler('cpp').has_header('boost/container/vector.hpp', required: true)

shared_module(
  'livemv',
  sources,
  name_prefix: '',
  include_directories: 'src',
  implicit_include_directories: false,
  cpp_args: flags,
  cpp_pch: 'src/pg/server.hpp',
  gnu_symbol_visibility: 'inlineshidden',
  install: true,
  install_dir: server['pkglibdir'],
)

custom_target(
  input: script_parts,
  output: 'livemv--@0@.sql'.format(meson.project_version()),
  command: ['cat', '@INPUT@'],
  capture: true,
  install: true,
  install_dir: extension_dir,
)

install_data('livemv.control', upgrade_scripts, install_dir: extension_dir)
