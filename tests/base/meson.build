foreach name : ['buffer', 'equal', 'sorted', 'table', 'text', 'timers', 'value']
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: test_deps), suite: 'base')
endforeach
