examples = []
foreach name, source : {
  'bank': 'bank.c',
  'chat': 'chat.c',
  'mandelbrot-master': 'mandelbrot/master.c',
  'mandelbrot-worker': 'mandelbrot/worker.c',
  'philosophers': 'philosophers.c',
}
  examples += executable(name, source, dependencies: [muster_dep, dependency('threads')])
endforeach
