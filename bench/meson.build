generators = {
  'bare': [files('load/bare.c'), uv],
  'chore-muster': [files('load/chore_muster.c', 'load/items.c', 'load/probe.c'), muster_dep],
  'cycle-muster': [files('load/cycle.c', 'load/cycle_muster.c'), muster_dep],
  'flow-muster': [files('load/flow.c', 'load/flow_muster.c'), muster_dep],
  'keyed-muster': [files('load/items.c', 'load/keyed_muster.c'), muster_dep],
  'total-muster': [files('load/total.c', 'load/total_muster.c'), muster_dep],
  'writes-muster': [files('load/writes_muster.c'), muster_dep],
}
hiredis = dependency('hiredis', required: false)
if hiredis.found()
  generators += {'cycle-redis': [files('load/cycle.c', 'load/cycle_redis.c'), [hiredis, uv]]}
endif
nats = dependency('libnats', required: false)
if nats.found()
  generators += {'flow-nats': [files('load/flow.c', 'load/flow_nats.c'), [nats, uv]]}
endif
cpg = dependency('libcpg', required: false)
if cpg.found()
  generators += {'total-corosync': [files('load/total.c', 'load/total_corosync.c'), [cpg, uv]]}
endif

common = static_library(
  'load',
  'load/common.c',
  'load/meter.c',
  include_directories: includes,
  dependencies: uv,
)
load_generators = []
foreach name, parts : generators
  load_generators += executable(
    name,
    parts[0],
    link_with: common,
    include_directories: includes,
    dependencies: parts[1],
  )
endforeach
alias_target('load-generators', load_generators)
