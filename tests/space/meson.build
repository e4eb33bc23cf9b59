json_deps = [
  test_deps,
  declare_dependency(sources: files('../support/json.c'), dependencies: jansson),
]

test('model', executable('test_model', 'test_model.c', 'model.c', dependencies: json_deps), suite: 'space', timeout: 300)
test('cost', executable('test_cost', 'test_cost.c', dependencies: json_deps), suite: 'space', timeout: 300)
