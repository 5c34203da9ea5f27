omit '' 'TestCurlExamplesWorkAsWritten runs them all'
