omit 'go run ./bench' 'benchmarks take minutes, and need a quiet machine'
