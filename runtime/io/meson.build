library_sources += files(
  'address.c',
  'channel.c',
  'disk.c',
  'host.c',
  'link.c',
  'listen.c',
  'runner.c',
  'server.c',
  'store.c',
  'ticker.c',
  'transport_embedded.c',
  'transport_sockets.c',
)
