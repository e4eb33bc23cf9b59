gateway_sources = files(
  'budget.c',
  'conduit.c',
  'edge.c',
  'guard.c',
  'http.c',
  'metrics.c',
  'monitor.c',
  'routes.c',
  'secure.c',
  'spool.c',
  'stomp.c',
  'stomp_ack.c',
  'stomp_commands.c',
  'stomp_destination.c',
  'stomp_frame.c',
  'stomp_message.c',
  'stomp_steps.c',
  'stomp_subscription.c',
  'websocket.c',
)

gateway_deps = [
  ssl,
  cc.find_library('http_parser', has_headers: 'http_parser.h'),
  cc.find_library('wslay', has_headers: 'wslay/wslay.h'),
]
