generators = {
  'cycle-muster': [files('load/cycle.c', 'load/cycle_muster.c'), muster_dep],
  'keyed-muster': [files('load/keyed_muster.c'), muster_dep],
  'total-muster': [files('load/total.c', 'load/total_muster.c'), muster_dep],
}
hiredis = dependency('hiredis', required: false)
if hiredis.found()
  generators += {'cycle-redis': [files('load/cycle.c', 'load/cycle_redis.c'), [hiredis, uv]]}
endif
cpg = dependency('libcpg', required: false)
if cpg.found()
  generators += {'total-corosync': [files('load/total.c', 'load/total_corosync.c'), [cpg, uv]]}
endif

load_generators = []
foreach name, parts : generators
  load_generators += executable(
    name,
    'load/common.c',
    parts[0],
    include_directories: includes,
    dependencies: parts[1],
  )
endforeach
alias_target('load-generators', load_generators)
