omit 'go test' 'they are the tests'
