without_dxp
PATH=$HOME/go/bin:$PATH
cd "$CHECKOUT"
sample 'go install'
rows 72
cd
sample 'dxp status'
saw surface accepted
rows 96
