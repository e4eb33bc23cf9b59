test('soak-verdicts', pytest, args: files('test_verdicts.py'))
