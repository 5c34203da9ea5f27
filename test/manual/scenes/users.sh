hub '{}'
sample 'dxp user add' 'password admin' 'password admin <<<"a long enough password"'
saw http://127.0.0.1:8470/
